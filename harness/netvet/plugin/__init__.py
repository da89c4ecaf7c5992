"""What pytest loads: the fixtures and markers, and the objects that the fixtures give."""
