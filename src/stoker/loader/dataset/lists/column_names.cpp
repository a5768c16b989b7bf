#include "stoker/loader/dataset/lists/column_names.h"

#include <algorithm>
#include <array>
#include <string>

#include "stoker/loader/dataset/names.h"

namespace stoker::dataset {
namespace {

constexpr std::array<std::pair<Role, std::string_view>, 6> kNames = {{
    {Role::kPath,
     " path paths file filename filepath filepaths image imagepath imagename imagefile imgpath imgname img fname photo "
     "picture 路径 文件 文件名 图片 图片路径 "},
    {Role::kLabel, " label "},
    {Role::kLikeLabel,
     " labels target class classid classname classindex classidx labelid labelname categoryid cls category y 标签 类别 "
     "分类 "},
    {Role::kIndex, " index idx id imageid imgid no nr row rowid 序号 编号 "},
    {Role::kSplit,
     " split set subset dataset partition fold kfold usage phase isvalid istrain istest istrainingimage 划分 "},
    {Role::kOther, " width height size url caption text hash md5 date time timestamp source license "},
}};

bool is_among(std::string_view words, std::string_view name) {
  std::string plain = lower_case(name);
  std::erase_if(plain, [](char letter) { return std::string_view(" _-#.").find(letter) != std::string_view::npos; });
  return words.find(' ' + plain + ' ') != std::string_view::npos;
}

}  // namespace

Role role_of(std::string_view name) {
  for (const auto& [role, names] : kNames) {
    if (is_among(names, name)) return role;
  }
  const bool is_id =
      ends_in_any_case(name, "_id") || ends_in_any_case(name, " id") || name.ends_with("ID") || name.ends_with("Id");
  return is_id ? Role::kOther : Role::kUnknown;
}

bool is_name_of_split(std::string_view value) {
  return is_among(" train training val valid validation dev eval test testing trainval ", value);
}

}  // namespace stoker::dataset
