#pragma once

#include <string>
#include <vector>

#include "stoker/loader/dataset/index/index_writer.h"
#include "stoker/loader/dataset/names.h"
#include "stoker/loader/dataset/progress.h"

namespace stoker::dataset {

struct FolderOptions {
  std::vector<std::string> extensions = torchvision_extensions();  // With none, every file counts.
  bool keeps_strays = false;  // As torchvision does: ".ipynb_checkpoints" is a class, and "._a.jpg" an image.
};

// Adds the files of a folder that has a subfolder for each class, in the order of torchvision's ImageFolder. Like it,
// this follows links and passes over folders that the user may not read.
About walk_folder(const std::string& root, const FolderOptions& options, IndexWriter& writer, Progress& progress);

}  // namespace stoker::dataset
