// What the generators make of one IR instruction.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "backend/formats/number_format.h"
#include "backend/kernels/layer.h"
#include "ir/memory/plan.h"
#include "target/goal.h"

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
  /// These bytes are added to the first arguments, one number to each.
  std::vector<int64_t> offsets{};
};

/// Routines take base addresses, so they are written before memory is planned, and layers of one shape share them.
struct Kernel {
  std::vector<KernelCall> calls;
  ir::MemoryDemand demand;
};

struct KernelContext {
  Module& module;
  FormatLowering& format;
  Goal goal;
  /// These are the model's nodes, for comments.
  std::string origin;
  /// This is set for a part of a contraction, so that it shares its weights with the other parts.
  std::optional<WeightOrder> weightOrder{};
  Room room{};
};

/// A run-time length. One that is out of its bounds comes from a run that has failed, and counts as 0.
Reg loadLength(MachineBuilder& code, Reg place, int64_t bound);

/// Whether the operand is there, and has only one role in the contraction, so that the result may overwrite it.
bool isReadOnce(const ir::Contraction& contraction, const ir::Value& operand);

/// What the kernel of `compute` will ask for, without writing it.
ir::MemoryDemand demandOf(const ir::Compute& compute, const ir::Value& result);

/// The nests only. Whoever calls them first brings `compute.initial` into the result's place.
Kernel generateKernel(const KernelContext& context, const ir::Compute& compute, const ir::Value& result);
/// The input is in the arena, and only the terms and the outputs may have run-time lengths.
Kernel generateKernel(const KernelContext& context, const ir::Contraction& contraction, const ir::Value& result);

/// Returns the order in which the kernel of this contraction would read its weights, if it has a choice.
std::optional<WeightOrder> weightOrderOf(const KernelContext& context, const ir::Contraction& contraction,
                                         const ir::Value& result);

/// Returns an order that serves any number of rows: the best for one row, among those that taller tiles divide well.
std::optional<WeightOrder> weightOrderForAnyHeight(const KernelContext& context, const ir::Contraction& contraction,
                                                   const ir::Value& result);

}  // namespace onnx2rv::backend
