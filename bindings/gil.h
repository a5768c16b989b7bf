#pragma once

#include <Python.h>
#include <unistd.h>

#include <exception>

namespace stoker::bindings {

// Runs `work` without the GIL.
template <typename Work>
void without_gil(Work&& work) {
  std::exception_ptr failure;
  PyThreadState* thread = PyEval_SaveThread();
  try {
    work();
  } catch (...) {
    failure = std::current_exception();
  }
  try {
    PyEval_RestoreThread(thread);
  } catch (...) {
    // At exit, Python before 3.14 ends a daemon thread that asks for the GIL by unwinding its stack, which would
    // release Python objects without it. The thread waits for the end of the process instead, as it does from 3.14.
    while (true) ::pause();
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace stoker::bindings
