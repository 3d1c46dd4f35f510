"""What reviewers do: decide on proposals, sign off changes, and comment."""
