"""Making a module small while a test still holds for it."""
