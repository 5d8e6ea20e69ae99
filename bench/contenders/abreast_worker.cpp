// Abreast as a contender. Usage: bench_abreast DEVICE [DUMP_FOLDER], started by the driver.
#include <algorithm>
#include <fstream>
#include <iostream>
#include <map>
#include <optional>

#include "abreast_programs.h"
#include "worker.h"

namespace {

namespace ab = abreast;
using Tensors = std::vector<ab::Tensor>;

bench::Program program_for(const bench::Job& job) {
  for (const bench::Programs& programs : {bench::core_programs(), bench::applied_programs(), bench::long_programs(),
                                          bench::product_programs(), bench::wide_programs()}) {
    if (programs.contains(job.program)) return programs.at(job.program)(job);
  }
  throw std::runtime_error("no program is named " + job.program);
}

ab::Tensor load(const bench::Argument& argument, ab::Device device) {
  const ab::Tensor values = ab::Tensor::empty(bench::dtype_of(argument), argument.shape);
  argument.read(values.data());
  ab::Tensor placed = values.to(device);
  placed.wait();
  return placed;
}

bench::Output download(const ab::Tensor& result) {
  const std::map<ab::DType, std::string> names = {{ab::f32, "f32"}, {ab::f64, "f64"}, {ab::i64, "i64"}};
  const ab::Tensor on_host = result.to(ab::Device::cpu());
  const auto dense = std::make_shared<ab::Tensor>(on_host.is_contiguous() ? on_host : on_host.copy());
  return {names.at(result.dtype()), result.shape(), {dense, dense->data()}};
}

Tensors call_and_wait(const ab::Function& f, const Tensors& arguments) {
  try {
    Tensors results = f(arguments);
    for (const ab::Tensor& result : results) result.wait();
    return results;
  } catch (const ab::DeviceError& error) {
    throw bench::Fatal(error.what());  // After a fault in a kernel, every later use of the GPU fails too.
  }
}

void dump(const ab::Function& f, const std::string& folder, std::string name) {
  std::replace(name.begin(), name.end(), '/', '-');
  const std::string path = folder + "/" + name + ".txt";
  std::ofstream file(path);
  file << f.explain() << '\n' << f.ir() << '\n' << f.kernels();
  if (!file.flush()) throw std::runtime_error("cannot write " + path);
}

struct FirstCall {
  ab::Function f;
  Tensors results;
  double milliseconds = 0;
};

/// From building the graph to its first results. Functions share plans and kernels only through the disk cache.
FirstCall build_and_call(const bench::Job& job, const Tensors& arguments, ab::Device device,
                         const std::string& dump_folder) {
  std::optional<ab::Function> f;
  double milliseconds = bench::milliseconds([&] {
    const auto [inputs, outputs] = program_for(job);
    f = ab::function(inputs, outputs, {.device = device});
    f->compile(arguments);
  });
  // Before the call, so that there is something to read if it crashes.
  if (!dump_folder.empty()) dump(*f, dump_folder, job.name);
  Tensors results;
  milliseconds += bench::milliseconds([&] { results = call_and_wait(*f, arguments); });
  return {*f, results, milliseconds};
}

bench::Case prepare(const bench::Job& job, ab::Device device, const std::string& dump_folder) {
  Tensors arguments;
  for (const bench::Argument& argument : job.arguments) arguments.push_back(load(argument, device));
  const FirstCall cold = build_and_call(job, arguments, device, dump_folder);
  const FirstCall warm = build_and_call(job, arguments, device, "");

  const ab::Stats stats = cold.f.stats();
  bench::Case prepared{.call = [f = cold.f, arguments] { call_and_wait(f, arguments); },
                       .outputs = {},
                       .figures = {{"first_ms", cold.milliseconds},
                                   {"launches", stats.launches},
                                   {"compilations", stats.compilations},
                                   {"cache_hits", stats.cache_hits},
                                   {"temporary_bytes", stats.temporary_bytes},
                                   {"warm_first_ms", warm.milliseconds},
                                   {"warm_compilations", warm.f.stats().compilations}}};
  for (const ab::Tensor& result : cold.results) prepared.outputs.push_back(download(result));
  return prepared;
}

/// Opens the device and loads the compiler, which compile times leave out.
void warm_up(ab::Device device) {
  const ab::Expr x = ab::vector("x", ab::f64);
  call_and_wait(ab::function({x}, {x * x}, {.device = device}), {ab::Tensor::zeros(ab::f64, {100}).to(device)});
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) {
    std::cerr << "This is a worker of the benchmark's driver: run ./dev bench.\n";
    return 2;
  }
  try {
    const ab::Device device = ab::Device::named(argv[1]);
    const std::string dump_folder = argc > 2 ? argv[2] : "";
    warm_up(device);
    bench::serve({.version = ABREAST_VERSION,
                  .form = "loop",
                  .takes = [](const bench::Job&) { return true; },
                  .prepare = [&](const bench::Job& job) { return prepare(job, device, dump_folder); }});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
