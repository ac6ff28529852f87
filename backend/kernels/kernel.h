// What the generators make of one IR instruction.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "backend/formats/number_format.h"
#include "backend/goal.h"
#include "ir/memory/plan.h"

namespace onnx2rv::backend {

/// The scratch that the kernel asked for.
struct Scratch {
  bool operator==(const Scratch&) const = default;
};
/// A pointer to a value in the arena, to the scratch, or to the constant with this symbol.
using Argument = std::variant<ir::Value, Scratch, std::string>;

struct KernelCall {
  Callee callee;
  std::vector<Argument> arguments;
};

/// Routines take base addresses, so they are written before memory is planned, and layers of one shape share them.
struct Kernel {
  std::vector<KernelCall> calls;
  ir::MemoryDemand demand;
};

struct KernelContext {
  Module& module;
  NumberFormat& format;
  Goal goal;
  /// The ONNX nodes, for comments.
  std::string origin;
  /// For a part of a contraction that harts share: the largest part, whose layout of the weights all of them take.
  const ir::Instruction* pattern = nullptr;
  /// For some rows of a contraction, which share their weights with blocks of other heights.
  bool isBlock = false;
};

/// A run-time length. One that is out of its bounds comes from a run that has failed, and counts as 0.
Reg loadLength(MachineBuilder& code, Reg place, int64_t bound);

/// What the kernel of `compute` will ask for, without writing it.
ir::MemoryDemand demandOf(const KernelContext& context, const ir::Compute& compute, const ir::Value& result);

/// The nests only. Whoever calls them first brings `compute.initial` into the result's place.
Kernel generateKernel(const KernelContext& context, const ir::Compute& compute, const ir::Value& result);
/// The input is in the arena, and only the terms and the outputs may have run-time lengths.
Kernel generateKernel(const KernelContext& context, const ir::Contraction& contraction, const ir::Value& result);

}  // namespace onnx2rv::backend
