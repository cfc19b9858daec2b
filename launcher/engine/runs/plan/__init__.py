"""What a sandbox is given. All of it is decided and checked before any process exists."""
