"""What integer code means, as terms that Z3 or plain numbers can fill."""
