#pragma once

#include <string>
#include <vector>

#include "stoker/loader/dataset/index/index_writer.h"
#include "stoker/loader/dataset/progress.h"

namespace stoker::dataset {

// Adds the files of a folder that has a subfolder for each class, in the order of torchvision's ImageFolder. Like it,
// this follows links and passes over folders that the user may not read. With no `extensions`, every file counts.
About walk_folder(const std::string& root, const std::vector<std::string>& extensions, IndexWriter& writer,
                  Progress& progress);

}  // namespace stoker::dataset
