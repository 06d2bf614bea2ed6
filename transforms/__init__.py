"""Pure code: the trajectory model, adapters and export shapes. No Prefect, no file system."""
