"""The database, its migrations, and the tokens whose hashes it holds."""
