# Each folder may use only those before it.
