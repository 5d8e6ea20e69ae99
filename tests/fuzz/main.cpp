// Runs random programs, and shrinks those that fail. docs/fuzzing.md describes its use.
//
// Programs run in child processes, so that a crash or a hang is one more kind of failure, and is shrunk like the
// others.
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <atomic>
#include <chrono>
#include <cstring>
#include <map>
#include <system_error>

#include "tests/fuzz/checks.h"
#include "tests/fuzz/long_loops.h"

namespace abreast::fuzz {
namespace {

constexpr int most_jobs = 256;

struct Plan {
  Settings settings;
  std::uint64_t seed = 1, count = 100;
  int jobs = 1;
  std::size_t most_failures = 3;
  unsigned timeout = 120, seconds = 0;
  bool shrink = true, show = false, wide = false, products = false, only_recurrences = false;

  Recipe recipe(std::uint64_t number) const { return {number, settings.gradients, wide, products}; }
};

/// The memory that all the processes share.
struct Board {
  std::atomic<std::uint64_t> started;
  std::atomic<bool> stop;
  std::array<std::atomic<std::uint64_t>, 3> outcomes;
  /// The seed that each job is on.
  std::array<std::atomic<std::uint64_t>, most_jobs> seeds;
};

/// Runs `work` in a child, whose status is 0, or for a Fault a number that stands for its stage.
template <class F>
pid_t spawn(bool quiet, const F& work) {
  std::fflush(stdout);
  const pid_t child = fork();
  if (child < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (child > 0) return child;
  int status = 0;
  const auto fail = [&](const std::string& stage, std::string_view what) {
    if (!quiet) fmt::print("{}: {}\n", stage, what);
    status = 1 + static_cast<int>(std::hash<std::string>()(stage) % 250);
  };
  try {
    work();
  } catch (const Fault& fault) {
    fail(fault.stage, fault.what());
  } catch (const std::exception& error) {
    fail("exception", error.what());
  }
  std::fflush(stdout);
  _exit(status);
}

int wait_for(pid_t child) {
  int status = 0;
  waitpid(child, &status, 0);
  return status;
}

int status_of(const Recipe& recipe, const Plan& plan, bool quiet) {
  return wait_for(spawn(quiet, [&] {
    alarm(plan.timeout);
    check(recipe, plan.settings);
  }));
}

/// Leaves out one part after another, for as long as the program fails in the same way.
Recipe shrink(Recipe recipe, const Plan& plan, int status) {
  for (bool changed = true; changed;) {
    changed = false;
    std::vector<std::uint64_t> parts = generate(recipe).parts;
    while (!parts.empty()) {
      Recipe smaller = recipe;
      smaller.dropped.insert(parts.back());
      parts.pop_back();
      if (status_of(smaller, plan, /*quiet=*/true) != status) continue;
      recipe = smaller;
      changed = true;
      const std::vector<std::uint64_t> left = generate(recipe).parts;
      std::erase_if(parts, [&](std::uint64_t part) { return std::find(left.begin(), left.end(), part) == left.end(); });
    }
  }
  return recipe;
}

void report(std::uint64_t seed, int status, const Plan& plan) {
  fmt::print("\nseed {}, shrunk:\n", seed);
  const bool hangs = WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM;
  wait_for(spawn(/*quiet=*/false, [&] {
    const bool has_parts =
        !is_recurrence(plan.recipe(seed), plan.settings) && !is_long_loop(plan.recipe(seed), plan.settings);
    const Recipe recipe = hangs || !has_parts ? plan.recipe(seed) : shrink(plan.recipe(seed), plan, status);
    fmt::print("{}", describe(recipe, plan.settings));
    if (!hangs && status_of(recipe, plan, /*quiet=*/false) == 0) fmt::print("It does not fail when run alone.\n");
  }));
}

/// The seeds that fail, each with its status.
std::map<std::uint64_t, int> search(const Plan& plan, Board& board) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(plan.seconds);
  const auto has_time = [&] { return plan.seconds == 0 || std::chrono::steady_clock::now() < deadline; };
  std::map<pid_t, int> jobs;
  const auto start = [&](int job) {
    const auto work = [&] {
      while (!board.stop && has_time()) {
        const std::uint64_t number = board.started++;
        if (number >= plan.count) return;
        board.seeds[job] = plan.seed + number;
        alarm(plan.timeout);
        const Recipe recipe = plan.recipe(plan.seed + number);
        if (plan.only_recurrences && !is_recurrence(recipe, plan.settings)) continue;
        if (plan.show) fmt::print("{}", describe(recipe, plan.settings));
        std::fflush(stdout);
        ++board.outcomes.at(static_cast<std::size_t>(check(recipe, plan.settings)));
      }
    };
    jobs[spawn(/*quiet=*/false, work)] = job;
  };

  std::map<std::uint64_t, int> failures;
  for (int job = 0; job < plan.jobs; ++job) start(job);
  while (!jobs.empty()) {
    int status = 0;
    const int job = jobs.extract(wait(&status)).mapped();
    if (status == 0) continue;
    const std::uint64_t seed = board.seeds[job];
    fmt::print("^ seed {} failed{}\n", seed,
               WIFSIGNALED(status) ? fmt::format(": {}", strsignal(WTERMSIG(status))) : "");
    failures[seed] = status;
    board.stop = failures.size() >= plan.most_failures;
    start(job);
  }
  return failures;
}

int run(const Plan& plan) {
  void* memory = mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  Board& board = *new (memory) Board();
  const std::map<std::uint64_t, int> failures = search(plan, board);
  for (const auto& [seed, status] : failures) {
    if (plan.shrink) report(seed, status, plan);
  }
  const auto total = [&](Outcome outcome) { return board.outcomes.at(static_cast<std::size_t>(outcome)).load(); };
  fmt::print("from seed {}: {} {}, {} raised an error, {} were ill-conditioned, {} failed\n", plan.seed,
             total(Outcome::Agreed), plan.settings.compile_only ? "compiled" : "agreed", total(Outcome::Raised),
             total(Outcome::IllConditioned), failures.size());
  return failures.empty() ? 0 : 1;
}

}  // namespace
}  // namespace abreast::fuzz

int main(int argc, char** argv) {
  using namespace abreast;
  fuzz::Plan plan;
  std::string device = "cpu";
  CLI::App app("Compares random programs, optimised and compiled, with the interpreter.");
  app.option_defaults()->always_capture_default();
  app.add_option("--seed", plan.seed, "The first seed");
  app.add_option("--count", plan.count, "How many programs");
  app.add_option("--seconds", plan.seconds, "Start no program after this time; 0 for no limit");
  app.add_option("--device", device, "passes interprets the optimised graph")
      ->check(CLI::IsMember({"passes", "cpu", "cuda"}));
  app.add_option("--jobs", plan.jobs, "How many processes")->check(CLI::Range(1, fuzz::most_jobs));
  app.add_option("--failures", plan.most_failures, "Stop after this many");
  app.add_option("--timeout", plan.timeout, "The seconds that one program may take");
  app.add_option("--compile-seconds", plan.settings.compile_seconds,
                 "The most that compiling may take; 0 for no limit");
  app.add_flag("--compile-only", plan.settings.compile_only, "Compile without running, which needs no GPU");
  app.add_flag("--products", plan.products, "Only steps and rows that share matrices");
  app.add_flag("--grad", plan.settings.gradients, "Check the programs' gradients");
  app.add_flag("--long-loops", plan.settings.only_long_loops, "Only long true recurrences, beside their plain loops");
  app.add_flag("!--no-shrink", plan.shrink, "Only list the seeds that fail");
  app.add_flag("--wide", plan.wide, "Only loops over wide states: recurrent networks, solvers and stencils");
  app.add_flag("--recurrences", plan.only_recurrences, "Skip the seeds that are not long recurrences");
  app.add_flag("--show", plan.show, "Print each program before it runs");
  CLI11_PARSE(app, argc, argv);
  if (device != "passes") plan.settings.device = Device::named(device);
  setenv("ABREAST_CACHE_SIZE", "0", /*replace=*/1);  // No such kernel is wanted again.
  return fuzz::run(plan);
}
