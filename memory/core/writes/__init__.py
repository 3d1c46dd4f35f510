"""A write as data: a change goes in, and a result comes out."""
