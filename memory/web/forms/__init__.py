"""Forms check the types of what the pages send. The services check everything else."""
