// Tells, in a few nanoseconds for each, whether Python objects are still what they were.

#include <algorithm>
#include <vector>

#include "bindings.h"

namespace stoker::bindings {
namespace {

using namespace nb::literals;

class Watch {
 public:
  // Every key and value of a dict, or every item of a list.
  void contents(nb::handle container) {
    Contents& seen = contents_.emplace_back(Contents{nb::borrow(container), {}});
    each_item(container.ptr(), [&](PyObject* item) {
      seen.items.push_back(nb::borrow(item));
      return true;
    });
  }

  // One key of a dict, which may be absent.
  void entry(const nb::dict& dict, nb::handle key) {
    entries_.push_back({dict, nb::borrow(key), nb::borrow(PyDict_GetItem(dict.ptr(), key.ptr()))});
  }

  void attribute(nb::handle owner, const nb::str& name) {
    attributes_.push_back({nb::borrow(owner), name, nb::getattr(owner, name)});
  }

  bool is_unchanged() const {
    const auto same_contents = [](const Contents& seen) {
      std::size_t at = 0;
      const auto is_next = [&](PyObject* item) {
        if (at == seen.items.size()) return false;
        return seen.items[at++].ptr() == item;
      };
      return each_item(seen.container.ptr(), is_next) && at == seen.items.size();
    };
    const auto same_entry = [](const Named& seen) {
      return PyDict_GetItem(seen.owner.ptr(), seen.name.ptr()) == seen.value.ptr();
    };
    const auto same_attribute = [](const Named& seen) {
      return nb::getattr(seen.owner, seen.name, nb::none()).is(seen.value);
    };
    return std::ranges::all_of(contents_, same_contents) && std::ranges::all_of(entries_, same_entry) &&
           std::ranges::all_of(attributes_, same_attribute);
  }

 private:
  struct Contents {
    nb::object container;
    std::vector<nb::object> items;
  };
  struct Named {
    nb::object owner;
    nb::object name;
    nb::object value;
  };

  template <typename Visit>
  static bool each_item(PyObject* container, Visit visit) {
    if (PyDict_Check(container)) {
      PyObject* key = nullptr;
      PyObject* value = nullptr;
      for (Py_ssize_t at = 0; PyDict_Next(container, &at, &key, &value) != 0;) {
        if (!visit(key) || !visit(value)) return false;
      }
      return true;
    }
    if (!PyList_Check(container)) throw nb::type_error("expected a dict or a list");
    for (Py_ssize_t at = 0; at < PyList_Size(container); ++at) {
      if (!visit(PyList_GetItem(container, at))) return false;
    }
    return true;
  }

  std::vector<Contents> contents_;
  std::vector<Named> entries_;
  std::vector<Named> attributes_;
};

}  // namespace

void bind_watch(nb::module_& module) {
  nb::class_<Watch>(module, "Watch")
      .def(nb::init<>())
      .def("contents", &Watch::contents, "container"_a)
      .def("entry", &Watch::entry, "dict"_a, "key"_a)
      .def("attribute", &Watch::attribute, "owner"_a, "name"_a)
      .def("is_unchanged", &Watch::is_unchanged);
}

}  // namespace stoker::bindings
