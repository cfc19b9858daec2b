"""Small programs that run inside a sandbox, as a harness or beside one."""
