"""The catalog views and dynamic management views of schema sys."""
