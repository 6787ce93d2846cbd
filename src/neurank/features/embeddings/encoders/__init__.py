"""The built-in encoders, the texts that they read and the cache of their vectors."""
