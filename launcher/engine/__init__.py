"""What every feature builds on: runs, clones, the scheduler, and the views of them."""
