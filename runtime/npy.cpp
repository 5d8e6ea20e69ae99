// A file is a magic string, a version, the length of the header, the header, and the values. The header is a Python
// dictionary such as {'descr': '<f8', 'fortran_order': False, 'shape': (3, 4), }.
#include "runtime/npy.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <istream>
#include <ostream>
#include <utility>

#include "abreast/error.h"
#include "runtime/tensor_data.h"

namespace abreast::runtime {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t longest_header = 65535, most_axes = 64;
/// In the order of DType.
constexpr std::array<std::string_view, 13> type_codes = {"b1", "i1", "i2", "i4", "i8", "u1", "u2",
                                                         "u4", "u8", "f4", "f8", "c8", "c16"};

struct Header {
  DType dtype = f64;
  bool big_endian = false, by_columns = false;
  std::vector<std::int64_t> shape;
};

class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : text_(text), rest_(text) {}

  Header parse() {
    std::vector<std::string_view> missing = {"descr", "fortran_order", "shape"};
    expect("{");
    list("}", [&] {
      const std::string_view key = string();
      if (std::erase(missing, key) == 0)
        throw Error(fmt::format("its header has an unknown or repeated key {:?}", key));
      expect(":");
      key == "descr" ? read_type() : key == "shape" ? read_shape() : read_order();
    });
    if (!missing.empty()) throw Error(fmt::format("its header lacks the key '{}'", missing[0]));
    skip_space();
    if (!rest_.empty()) fail("its end");
    return header_;
  }

 private:
  [[noreturn]] void fail(std::string_view wanted) const {
    throw Error(
        fmt::format("its header is malformed: expected {} at character {}", wanted, text_.size() - rest_.size() + 1));
  }
  void skip_space() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }
  bool accept(std::string_view token) {
    skip_space();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }
  void expect(std::string_view token) {
    if (!accept(token)) fail(fmt::format("'{}'", token));
  }

  template <class Read>
  void list(std::string_view close, const Read& read_item) {
    while (!accept(close)) {
      read_item();
      if (!accept(",")) return expect(close);
    }
  }

  std::string_view string() {
    const char quote = accept("'") ? '\'' : accept("\"") ? '"' : '\0';
    const std::size_t end = rest_.find(quote);
    if (quote == '\0' || end == std::string_view::npos) fail("a string");
    return std::exchange(rest_, rest_.substr(end + 1)).substr(0, end);
  }

  void read_type() {
    if (accept("["))
      throw Error(
          "it holds records, and only bools, integers, float32, float64 and complex numbers of those can be read");
    const std::string_view descr = string();
    const bool has_order = descr.find_first_of("<>|=") == 0;
    const auto* code = std::ranges::find(type_codes, descr.substr(has_order ? 1 : 0));
    if (code == type_codes.end()) {
      throw Error(fmt::format(
          "its type is {:?}, and only bools, integers, float32, float64 and complex numbers of those can be read",
          descr.substr(0, 32)));
    }
    header_.dtype = static_cast<DType>(code - type_codes.begin());
    header_.big_endian = descr.starts_with('>');
  }

  void read_order() {
    header_.by_columns = accept("True");
    if (!header_.by_columns && !accept("False")) fail("True or False");
  }

  void read_shape() {
    expect("(");
    list(")", [&] {
      if (header_.shape.size() == most_axes) throw Error(fmt::format("it has more than {} axes", most_axes));
      std::int64_t& length = header_.shape.emplace_back();
      const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), length);
      if (error != std::errc() || length < 0) fail("a length");
      rest_ = {end, rest_.end()};
      accept("L");  // as Python 2 wrote
    });
  }

  std::string_view text_, rest_;
  Header header_;
};

class Source {
 public:
  explicit Source(std::istream& in) : in_(in) {
    const std::streamoff size = in.seekg(0, std::ios::end).tellg();
    if (!in.seekg(0)) throw Error("it is not a regular file");
    left_ = static_cast<std::size_t>(size);
  }

  std::size_t left() const { return left_; }
  void need(std::size_t bytes, std::string_view what) const {
    if (bytes > left_)
      throw Error(fmt::format("it is cut short: its {} should take {} bytes, but {} are left", what, bytes, left_));
  }
  void read(void* to, std::size_t bytes, std::string_view what) {
    need(bytes, what);
    if (!in_.read(static_cast<char*>(to), static_cast<std::streamsize>(bytes))) throw Error("it cannot be read");
    left_ -= bytes;
  }
  std::string text(std::size_t bytes, std::string_view what) {
    std::string text(bytes, '\0');
    read(text.data(), bytes, what);
    return text;
  }

 private:
  std::istream& in_;
  std::size_t left_ = 0;
};

Header read_header(Source& source) {
  if (source.left() < magic.size() || source.text(magic.size(), "name") != magic) {
    throw Error("it does not begin as a .npy file does");
  }
  std::array<std::uint8_t, 2> version = {};
  source.read(version.data(), version.size(), "version");
  if (version[0] < 1 || version[0] > 3 || version[1] != 0) {
    throw Error(fmt::format("its version is {}.{}, and only 1.0 to 3.0 can be read", version[0], version[1]));
  }
  std::uint32_t length = 0;
  source.read(&length, version[0] == 1 ? 2 : 4, "header's length");
  if (length > longest_header) {
    throw Error(fmt::format("its header takes {} bytes, past the limit of {}", length, longest_header));
  }
  return HeaderParser(source.text(length, "header")).parse();
}

}  // namespace

Tensor read_npy(std::istream& in) {
  Source source(in);
  Header header = read_header(source);
  const std::size_t bytes = dense_bytes("its header", header.dtype, header.shape);
  source.need(bytes, "values");
  if (header.by_columns) std::ranges::reverse(header.shape);
  Tensor tensor = Tensor::empty(header.dtype, header.shape);
  const std::span values(static_cast<std::uint8_t*>(tensor.data()), bytes);
  source.read(values.data(), bytes, "values");

  const auto width = static_cast<std::size_t>(ir::byte_width(ir::part_type(header.dtype)));
  for (std::size_t at = 0; header.big_endian && at < bytes; at += width)
    std::ranges::reverse(values.subspan(at, width));
  if (header.dtype == boolean) std::ranges::replace_if(values, [](std::uint8_t byte) { return byte > 1; }, 1);
  if (!header.by_columns) return tensor;
  return view_of(tensor, 0, header.dtype, {header.shape.rbegin(), header.shape.rend()},
                 {tensor.strides().rbegin(), tensor.strides().rend()});
}

void write_npy(std::ostream& out, const Tensor& tensor) {
  constexpr std::size_t alignment = 64;
  if (tensor.shape().size() > most_axes) throw Error(fmt::format("it has more than {} axes", most_axes));
  const Tensor on_host = tensor.to(Device::cpu());
  const Tensor dense = on_host.is_contiguous() ? on_host : on_host.copy();
  std::string header = fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': {}, }}",
                                   ir::byte_width(dense.dtype()) == 1 ? '|' : '<',
                                   type_codes[static_cast<std::size_t>(dense.dtype())], shape_text(dense.shape()));
  header.append(alignment - 1 - ((magic.size() + 4 + header.size()) % alignment), ' ') += '\n';
  out << magic << '\1' << '\0' << static_cast<char>(header.size() % 256) << static_cast<char>(header.size() / 256)
      << header;
  out.write(static_cast<const char*>(dense.data()), static_cast<std::streamsize>(TensorData::of(dense).view().bytes()));
}

}  // namespace abreast::runtime
