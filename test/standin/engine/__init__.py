"""The instance, its databases, sessions, transactions, locks and permissions."""
