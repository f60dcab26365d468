"""A module for each job, with its inputs and the best spellings that we know for each peer."""
