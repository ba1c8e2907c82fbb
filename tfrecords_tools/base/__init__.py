"""What every command needs: errors, settings, flags and safe writing."""
