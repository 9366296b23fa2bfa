"""The scenarios that methods are compared on: our forty, or the prompts of a public benchmark."""
