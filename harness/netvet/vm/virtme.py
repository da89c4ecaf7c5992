def find_vng():
    return ""
