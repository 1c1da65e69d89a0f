"""The commands: parse, call the library, render. The only user of Typer and Rich."""
