"""Pictures of a UMST encoder's attention."""
