"""The stored nights, their index, and the pages that show them."""
