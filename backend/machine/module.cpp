#include "backend/machine/module.h"

#include <fmt/format.h>

#include <cstring>

#include "backend/machine/passes.h"
#include "support/error.h"
#include "support/rounding.h"

namespace onnx2rv::backend {
namespace {

/// Bounds on the stack of Debian's libgcc and picolibc, with room to spare; the tests measure what is really used.
int64_t stackBoundOf(Library library, const std::string& symbol) {
  if (library == Library::Libgcc) return 160;
  // These reduce a huge argument in long arrays.
  const bool trigonometric = symbol.starts_with("sin") || symbol.starts_with("cos") || symbol.starts_with("tan");
  // Newer releases of picolibc multiply and add doubles exactly in software, which takes a large frame.
  const bool takesDoubles = !symbol.ends_with('f') || symbol == "erf";
  if (takesDoubles) return trigonometric ? 1792 : 1280;
  return trigonometric ? 1536 : 640;
}

/// These are rough means. Without an FPU, libm does each of its steps through libgcc.
Usage typicalUsageOf(Library library, const Isa& isa) {
  constexpr double kBytesInCycle = 2;
  const double ofLibm = isa.floatBytes() > 0 ? 120 : 3000;
  const double cycles = library == Library::Libgcc ? 100 : ofLibm;
  return {.cycles = cycles,
          .codeBytes = library == Library::Libgcc ? 400.0 : 1500.0,
          .codeBytesRun = kBytesInCycle * cycles};
}

Callee fitting(const std::optional<Callee>& callee) {
  ensure(callee.has_value(), "a routine needs more vector registers than there are");
  return *callee;
}

}  // namespace

std::string farSectionOf(const std::string& prefix) { return ".rodata." + prefix; }
std::string nearSectionOf(const std::string& prefix) { return farSectionOf(prefix) + ".near"; }

/// Inserted after .bss, the section would come before `_end`, which a static glibc must reach. After .comment, GNU ld
/// has lost count of the address.
std::string farLinkerScriptOf(const std::string& prefix) {
  return fmt::format(R"(/* Give this to the linker with -T: it puts the weights after the program's own data. */
SECTIONS {{
  {0} ALIGN(DEFINED(__BSS_END__) ? MAX(., __BSS_END__) : ., CONSTANT(MAXPAGESIZE)) + CONSTANT(MAXPAGESIZE) : {{
    *({0})
  }}
}} INSERT AFTER .comment;
)",
                     farSectionOf(prefix));
}

Callee Module::addKernel(MachineBuilder builder, const std::string& name, const std::string& note) {
  return fitting(tryToAddKernel(std::move(builder), name, note));
}

std::optional<Callee> Module::tryToAddKernel(MachineBuilder builder, const std::string& name, const std::string& note) {
  const bool reportsStatus = static_cast<bool>(builder.status());
  builder.leave(builder.status());
  Routine routine = routineOf(std::move(builder));
  std::string text = toAssembly(listingOf(routine), "");
  if (const auto known = known_.find(text); known != known_.end()) {
    FinishedRoutine& same = routines_[known->second];
    if (same.notes.back() != note) same.notes.push_back(note);
    return same.callee;
  }
  int& namesakes = kernelsByName_[name];
  if (!add(std::move(routine), namesakes == 0 ? name : fmt::format("{}_no{}", name, namesakes + 1), note))
    return std::nullopt;
  ++namesakes;
  known_.emplace(std::move(text), routines_.size() - 1);
  routines_.back().callee.reportsStatus = reportsStatus;
  return routines_.back().callee;
}

Callee Module::helper(const std::string& name, const std::string& note,
                      const std::function<void(MachineBuilder&)>& write) {
  if (!known_.contains(name)) {
    MachineBuilder builder(isa());
    write(builder);
    fitting(add(routineOf(std::move(builder)), name, note));
    known_[name] = routines_.size() - 1;
  }
  return routines_[known_[name]].callee;
}

Callee Module::addEntryPoint(MachineBuilder builder, const std::string& name, const std::string& note) {
  Routine routine = routineOf(std::move(builder));
  routine.exported = true;
  return fitting(add(std::move(routine), name, note));
}

Callee Module::addLeaf(const std::string& name, const std::string& note, std::vector<BareInstruction> instructions,
                       Linkage linkage) {
  const RegisterSet clobbers = linkage == Linkage::Weak ? overwrittenByForeignCalls(isa()) : RegisterSet();
  routines_.push_back({{fmt::format("{}_{}", prefix_, name), clobbers}, linkage, {note}, {std::move(instructions)}});
  return routines_.back().callee;
}

Callee Module::external(Library library, const std::string& symbol) {
  if (library == Library::Libm) libmSymbols_.insert(symbol);
  return {symbol, overwrittenByForeignCalls(isa()), stackBoundOf(library, symbol), false,
          std::make_shared<Usage>(typicalUsageOf(library, isa()))};
}

Routine Module::routineOf(MachineBuilder builder) const {
  Routine routine = std::move(builder).finish();
  prepare(routine, isa());
  return routine;
}

std::optional<Callee> Module::add(Routine routine, const std::string& name, const std::string& note) {
  const std::optional<RegisterSet> clobbers = finish(routine, target_);
  if (!clobbers) return std::nullopt;
  Callee callee{fmt::format("{}_{}", prefix_, name), *clobbers, routine.frameBytes + routine.calleeStackBytes};
  callee.usage = std::make_shared<Usage>(usageOf(routine, target_));
  routines_.push_back({callee, routine.exported ? Linkage::Global : Linkage::Local, {note}, listingOf(routine)});
  return callee;
}

std::string Module::addConstant(const SharedBytes& bytes, const std::string& note) {
  const auto requireAddressable = [&](int64_t size) {
    require(isa().xlen() == 64 || size <= kMostNearBytes,
            "the weights take at least {} bytes, which is more than RV32 can address; use an RV64 --march", size);
  };
  requireAddressable(bytes.size());
  const size_t hash = std::hash<std::string_view>()(bytes.text());
  for (auto [same, end] = constantsByHash_.equal_range(hash); same != end; ++same) {
    const ModuleConstant& candidate = constants_[same->second];
    if (candidate.bytes.text() == bytes.text()) return candidate.symbol;
  }
  constantsByHash_.emplace(hash, constants_.size());
  constants_.push_back({fmt::format("{}_constant_{}", prefix_, constants_.size()), note, bytes});
  constantBytes_ = roundUp(constantBytes_, kConstantAlignment) + bytes.size();
  requireAddressable(constantBytes_);
  return constants_.back().symbol;
}

std::optional<Module::PlaceInConstant> Module::findInConstants(std::span<const std::byte> bytes) const {
  for (const ModuleConstant& constant : constants_) {
    const std::span<const std::byte> whole = constant.bytes.view();
    const auto* found = static_cast<const std::byte*>(memmem(whole.data(), whole.size(), bytes.data(), bytes.size()));
    if (found != nullptr && (found - whole.data()) % 4 == 0)
      return PlaceInConstant{constant.symbol, found - whole.data()};
  }
  return std::nullopt;
}

bool Module::isLarge() const {
  constexpr int64_t kMostSmallBytes = 16 << 20;
  return constantBytes_ > kMostSmallBytes;
}

std::vector<const FinishedRoutine*> Module::routinesInOrder() const {
  std::vector<const FinishedRoutine*> routines;
  routines.reserve(routines_.size());
  for (const FinishedRoutine& routine : routines_) routines.push_back(&routine);
  // Callers are finished after their callees, and read better before them.
  std::stable_partition(routines.begin(), routines.end(),
                        [](const FinishedRoutine* each) { return each->linkage != Linkage::Local; });
  return routines;
}

std::optional<LibmCall> Module::findLibmCall() const {
  for (const FinishedRoutine& routine : routines_) {
    for (const std::string& symbol : routine.listing.symbols) {
      if (libmSymbols_.contains(symbol)) return LibmCall{symbol, routine.notes.front()};
    }
  }
  return std::nullopt;
}

}  // namespace onnx2rv::backend
