"""What a modality provides to the workflow, and what it hands to the report."""
