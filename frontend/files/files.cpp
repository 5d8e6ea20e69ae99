#include "abreast/files.h"

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <functional>
#include <system_error>

#include "frontend/files/replace.h"
#include "frontend/files/saved.h"
#include "ir/text.h"
#include "runtime/npy.h"
#include "runtime/stack.h"

namespace abreast {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail(std::string_view op, const std::string& path, std::string_view cause) {
  throw Error(fmt::format("{}: {}: {}", op, path, cause));
}

std::string system_cause() { return std::generic_category().message(errno); }

std::ifstream open_file(std::string_view op, const std::string& path) {
  std::error_code error;
  if (!fs::is_regular_file(path, error)) fail(op, path, error ? error.message() : "it is not a regular file");
  std::ifstream in(path, std::ios::binary);
  if (!in) fail(op, path, system_cause());
  return in;
}

std::string too_long(std::size_t bytes) {
  return fmt::format("its text takes {} bytes, past the limit of {} MiB; pass large data as arguments", bytes,
                     ir::max_text_bytes >> 20);
}

}  // namespace

void frontend::replace_file(std::string_view op, const std::string& path,
                            const std::function<void(std::ostream&)>& write) {
  std::error_code error;
  // A link keeps pointing at the file. Something that is no file, such as a pipe, cannot be replaced.
  const bool is_special = fs::exists(path, error) && !fs::is_regular_file(path, error);
  const fs::path target = fs::is_regular_file(path, error) ? fs::canonical(path, error) : fs::path(path);
  const std::string draft = is_special ? path : fmt::format("{}.{}.part", target.native(), gettid());
  try {
    std::ofstream out(draft, std::ios::binary);
    if (out) write(out);
    out.close();
    if (!out || (!is_special && std::rename(draft.c_str(), target.c_str()) != 0)) throw Error(system_cause());
  } catch (const Error& failure) {
    if (!is_special) fs::remove(draft, error);
    fail(op, path, failure.what());
  }
}

void save(const Tensor& tensor, const std::string& path) {
  tensor.wait();
  frontend::replace_file("save", path, [&](std::ostream& out) { runtime::write_npy(out, tensor); });
}

Tensor load_tensor(const std::string& path) {
  std::ifstream in = open_file("load_tensor", path);
  try {
    return runtime::read_npy(in);
  } catch (const Error& error) {
    fail("load_tensor", path, error.what());
  }
}

void save(const Function& function, const std::string& path) {
  const std::string text = runtime::with_deep_stack([&] { return frontend::to_text(function); });
  if (text.size() > ir::max_text_bytes) fail("save", path, too_long(text.size()));
  frontend::replace_file("save", path, [&](std::ostream& out) { out << text; });
}

std::string to_text(const Function& function) {
  std::string text = runtime::with_deep_stack([&] { return frontend::to_text(function); });
  if (text.size() > ir::max_text_bytes) throw Error("to_text: " + too_long(text.size()));
  return text;
}

Function from_text(std::string_view text, const FunctionOptions& options) {
  return runtime::with_deep_stack([&] { return frontend::from_text(text, options); });
}

Function load_function(const std::string& path, const FunctionOptions& options) {
  std::ifstream in = open_file("load_function", path);
  const auto bytes = static_cast<std::size_t>(in.seekg(0, std::ios::end).tellg());
  if (bytes > ir::max_text_bytes) fail("load_function", path, too_long(bytes));
  std::string text(bytes, '\0');
  if (!in.seekg(0).read(text.data(), std::ssize(text))) fail("load_function", path, system_cause());
  try {
    return from_text(text, options);
  } catch (const InternalError&) {
    throw;
  } catch (const Error& error) {
    fail("load_function", path, error.what());
  }
}

}  // namespace abreast
