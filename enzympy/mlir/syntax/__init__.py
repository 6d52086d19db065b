"""From text to operations. xDSL reads the generic syntax, and is taught the custom one here."""
