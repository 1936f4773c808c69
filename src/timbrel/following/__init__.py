"""Following voices through time: live, and in a timeline."""
