stoker_add_folders(.)
