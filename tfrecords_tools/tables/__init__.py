"""Reading and writing users' tables and files of lines."""
