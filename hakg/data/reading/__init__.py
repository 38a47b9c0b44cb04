"""From files of text to a numbered dataset."""
