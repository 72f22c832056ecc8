"""What the tests and the demo share: throw-away servers, the corpus, and log surgery."""
