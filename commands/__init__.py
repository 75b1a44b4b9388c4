"""One module a command. Each imports what it needs on use, so that help is instant."""
