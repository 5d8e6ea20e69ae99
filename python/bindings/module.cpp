#include <exception>

#include "abreast/wheels.h"
#include "arguments.h"

namespace abreast::python {
namespace {

/// As the class of this name in abreast/_errors.py. A message may quote a file's bytes, which need not be UTF-8.
void raise_as(const char* name, const Error& error) {
  const std::string_view text = error.what();
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size is given
  const nb::object message = nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace"));
  PyErr_SetObject(nb::module_::import_("abreast._errors").attr(name).ptr(), message.ptr());
}

std::vector<std::string> package_folders() {
  const nb::object encode = nb::module_::import_("os").attr("fsencode");
  std::vector<std::string> folders;
  for (const nb::handle entry : nb::module_::import_("sys").attr("path")) {
    if (nb::isinstance<nb::str>(entry)) folders.emplace_back(nb::bytes(encode(entry)).c_str());
  }
  return folders;
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  // No exception of C++'s: Python is ending this thread.
  if (!thrown) sleep_until_exit();
  try {
    std::rethrow_exception(thrown);
  } catch (const ShapeError& error) {
    raise_as("ShapeError", error);
  } catch (const TypeError& error) {
    raise_as("TypeError", error);
  } catch (const IndexError& error) {
    raise_as("IndexError", error);
  } catch (const AssertionError& error) {
    raise_as("AssertionError", error);
  } catch (const MemoryError& error) {
    raise_as("MemoryError", error);
  } catch (const DeviceError& error) {
    raise_as("DeviceError", error);
  } catch (const InternalError& error) {
    raise_as("InternalError", error);
  } catch (const Error& error) {
    raise_as("Error", error);
  }
}

}  // namespace
}  // namespace abreast::python

NB_MODULE(_core, m) {
  using namespace abreast::python;
  m.attr("__version__") = ABREAST_VERSION;
  import_numpy();
  guard_exit();
  note_main_thread();
  abreast::detail::look_for_wheels_in(package_folders());
  nb::register_exception_translator(translate);
  // Objects that a user's globals or threads still hold at exit are no fault.
  nb::set_leak_warnings(false);

  bind_tensors(m);
  bind_expr(m);
  bind_ops(m);
  bind_array_routines(m);
  bind_special_functions(m);
  bind_matrix_functions(m);
  bind_random(m);
  bind_loops(m);
  bind_gradients(m);
  bind_derivatives(m);
  bind_complex(m);
  bind_measures(m);
  bind_functions(m);
  bind_dividing(m);
  bind_callbacks(m);
  bind_foreign_calls(m);
}
