#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include "bindings.h"
#include "gil.h"
#include "stoker/base/checksum.h"
#include "stoker/base/text.h"
#include "stoker/loader/dataset/dataset.h"
#include "stoker/loader/dataset/descriptors.h"
#include "stoker/loader/dataset/left_out.h"
#include "stoker/loader/dataset/order.h"

namespace stoker::bindings {
namespace {

using namespace nb::literals;
using dataset::Dataset;
using dataset::Entry;
using dataset::Kind;
using dataset::Labels;

std::string encoded(nb::handle name) {
  PyObject* result = nullptr;
  if (PyUnicode_FSConverter(name.ptr(), static_cast<void*>(&result)) == 0) throw nb::python_error();
  const auto bytes = nb::steal<nb::bytes>(result);
  return {bytes.c_str(), bytes.size()};
}

std::vector<std::string> all_encoded(nb::handle names) {
  std::vector<std::string> all;
  for (const nb::handle name : names) all.push_back(encoded(name));
  return all;
}

nb::object decoded(std::string_view name) {
  PyObject* text = PyUnicode_DecodeFSDefaultAndSize(name.data(), static_cast<Py_ssize_t>(name.size()));
  if (text == nullptr) throw nb::python_error();
  return nb::steal(text);
}

// Raises OSError for a file that cannot be reached, and ValueError for what it holds.
template <typename Work>
void with_python_errors(Work&& work) {
  try {
    work();
  } catch (const Shortage& error) {
    PyErr_SetObject(PyExc_OSError, nb::make_tuple(error.error_number(), error.what()).ptr());
    throw nb::python_error();
  } catch (const FileError& error) {
    PyErr_SetObject(PyExc_OSError, nb::make_tuple(error.error_number(), printable(error.what())).ptr());
    throw nb::python_error();
  } catch (const Error& error) {
    throw nb::value_error(printable(error.what()).c_str());
  }
}

// The options have the names of the Python datasets' arguments.
dataset::Source to_source(Kind kind, nb::handle paths, nb::handle root, const nb::dict& options) {
  dataset::Source source{.kind = kind, .paths = all_encoded(paths), .root = encoded(root)};
  const auto text = [&](const char* name) {
    return options.contains(name) ? encoded(nb::str(nb::handle(options[name]))) : "";
  };
  source.list = {text("delimiter"), text("path_column"), text("label_column"), text("labels"),
                 text("encoding"),  text("decimal"),     text("extension")};
  source.shards = {text("image"), text("label"), text("duplicates")};
  if (options.contains("skip_lines")) source.list.skip_lines = nb::cast<std::uint64_t>(options["skip_lines"]);
  if (options.contains("classes")) source.list.classes = all_encoded(options["classes"]);
  if (options.contains("extensions")) source.folder.extensions = all_encoded(options["extensions"]);
  source.folder.keeps_strays = options.contains("keeps_strays");
  source.is_small = options.contains("is_small");
  return source;
}

std::unique_ptr<Dataset> open_dataset(Kind kind, nb::handle paths, nb::handle root, const nb::dict& options,
                                      std::optional<std::uint64_t> fingerprint, nb::handle write, bool is_terminal) {
  constexpr double kSilentSeconds = 1;
  const auto show = [&](std::string_view text) {
    const nb::gil_scoped_acquire gil;
    write(text);
  };
  const auto poll = [] {
    const nb::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
  };
  dataset::Progress progress({show, poll, is_terminal, kSilentSeconds});
  dataset::Source source = to_source(kind, paths, root, options);
  const dataset::Reuse reuse{.fingerprint = fingerprint};
  std::unique_ptr<Dataset> opened;
  with_python_errors(
      [&] { without_gil([&] { opened = std::make_unique<Dataset>(std::move(source), reuse, progress); }); });
  return opened;
}

// A number; or, for a label in a member of its own, that member's (shard, offset, size).
nb::object target_of(const Dataset& self, const Entry& entry) {
  const Labels labels = self.index().about().labels;
  if (labels == Labels::kReals) return nb::float_(std::bit_cast<double>(entry.label));
  if (labels == Labels::kMember)
    return nb::make_tuple(decoded(self.location(entry).path), entry.label, entry.label_size);
  return nb::int_(entry.label);
}

// (path, target), or ((shard, offset, size, checksum, member, origin), target).
nb::object sample_of(const Dataset& self, const Entry& entry) {
  nb::object item = decoded(self.location(entry).path);
  if (self.source().kind == Kind::kShards) {
    item = nb::make_tuple(item, entry.offset, entry.size, entry.checksum, decoded(entry.name), decoded(entry.origin));
  }
  return nb::make_tuple(item, target_of(self, entry));
}

template <nb::object (*Convert)(const Dataset&, const Entry&)>
nb::list rows_between(const Dataset& self, std::uint64_t first, std::uint64_t end) {
  nb::list all;
  with_python_errors([&] { self.visit(first, end, [&](const Entry& entry) { all.append(Convert(self, entry)); }); });
  return all;
}

nb::list classes_of(const Dataset& self) {
  nb::list classes;
  for (const auto& [name, count] : self.index().about().classes) classes.append(nb::make_tuple(decoded(name), count));
  return classes;
}

// The folders and the first of the files that torchvision would take, from the root.
nb::tuple strays_of(const Dataset& self) {
  nb::list folders;
  nb::list files;
  for (const dataset::LeftOut& each : self.index().about().left_out) {
    if (each.reason == dataset::LeftOut::kStrayFolder) folders.append(decoded(each.name));
    if (each.reason == dataset::LeftOut::kAppleDouble) files.append(decoded(each.name));
  }
  return nb::make_tuple(folders, files);
}

std::string left_out_of(const Dataset& self) {
  return printable(dataset::describe_left_out(self.index().about().left_out, self.source().paths[0], false));
}

void bind_order(nb::module_& module) {
  using dataset::Order;
  nb::class_<Order>(module, "Order")
      .def(nb::init<std::uint64_t, std::uint64_t, std::uint64_t>(), "size"_a, "key"_a, "block_size"_a)
      .def_prop_ro("window_size", &Order::window_size)
      .def("rows",
           [](const Order& self, std::uint64_t first, std::uint64_t end, std::uint64_t step) {
             std::vector<std::uint64_t> rows;
             for (std::uint64_t place = first; place < end; place += step) rows.push_back(self.row_at(place));
             return rows;
           })
      .def("read_window_ahead", [](const Order& self, std::uint64_t place, const Dataset& shards) {
        without_gil([&] {
          for (const auto& [first, end] : self.window_at(place)) shards.read_ahead(first, end);
        });
      });
}

}  // namespace

void bind_datasets(nb::module_& module) {
  nb::enum_<Kind>(module, "DatasetKind")
      .value("FOLDER", Kind::kFolder)
      .value("LIST", Kind::kList)
      .value("SHARDS", Kind::kShards);
  nb::class_<Dataset>(module, "Dataset")
      .def_static("open", &open_dataset, "kind"_a, "paths"_a, "root"_a, "options"_a, "fingerprint"_a.none(), "write"_a,
                  "is_terminal"_a)
      .def("__len__", &Dataset::size)
      .def_prop_ro("fingerprint", [](const Dataset& self) { return self.index().fingerprint(); })
      .def_prop_ro("integer_bound", [](const Dataset& self) { return self.index().about().integer_bound; })
      .def_prop_ro("label_member", [](const Dataset& self) { return decoded(self.index().about().label_member); })
      .def("classes", &classes_of)
      .def("strays", &strays_of)
      .def("left_out", &left_out_of)
      .def("samples", &rows_between<sample_of>, "first"_a, "end"_a)
      .def("targets", &rows_between<target_of>, "first"_a, "end"_a);
  module.def("checksum",
             [](const nb::bytes& bytes) { return checksum(std::string_view(bytes.c_str(), bytes.size())); });
  module.def("is_stray_folder", [](nb::handle name) { return dataset::is_stray_folder(encoded(name)); });
  bind_order(module);
}

}  // namespace stoker::bindings
