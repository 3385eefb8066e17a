#include "jit/llvm/records.h"

#include <llvm/ADT/SmallVectorExtras.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/Local.h>

#include <map>

#include "jit/llvm/interleaving.h"

namespace drywarp::jit {
namespace {

using llvm::cast;
using llvm::dyn_cast;
using llvm::Instruction;

constexpr llvm::StringLiteral records_name = "records.";  // of fields
constexpr llvm::StringLiteral field_name = "field.";      // of records, and an index

llvm::Value* call_placeholder(llvm::IRBuilder<>& ir, llvm::StringRef name, llvm::Type* result,
                              const Values& arguments) {
  const auto types = llvm::map_to_vector(arguments, [](llvm::Value* argument) { return argument->getType(); });
  auto* type = llvm::FunctionType::get(result, types, false);
  std::string full_name = name.str();
  llvm::raw_string_ostream(full_name) << *type;
  llvm::FunctionCallee callee = ir.GetInsertBlock()->getModule()->getOrInsertFunction(full_name, type);
  auto* function = cast<llvm::Function>(callee.getCallee());
  function->setDoesNotAccessMemory();
  function->setDoesNotThrow();
  function->setWillReturn();
  return ir.CreateCall(callee, arguments);
}

llvm::CallInst* as_placeholder(llvm::Value* value, llvm::StringRef name) {
  auto* call = dyn_cast<llvm::CallInst>(value);
  const llvm::Function* callee = call != nullptr ? call->getCalledFunction() : nullptr;
  return callee != nullptr && callee->getName().starts_with(name) ? call : nullptr;
}

llvm::Type* records_type(const Values& fields) {
  return WarpBuilder::vector_of(fields[0]->getType()->getScalarType(), unsigned(fields.size()) * isa::warp_size);
}

llvm::Value* records_of(llvm::IRBuilder<>& ir, const Values& fields) {
  return call_placeholder(ir, records_name, records_type(fields), fields);
}

llvm::Value* field_of(llvm::IRBuilder<>& ir, llvm::Value* records, unsigned index) {
  return call_placeholder(ir, field_name, WarpBuilder::vector_of(records->getType()->getScalarType()),
                          {records, ir.getInt32(index)});
}

unsigned index_of_field(const llvm::CallInst& field) {
  return unsigned(cast<llvm::ConstantInt>(field.getArgOperand(1))->getZExtValue());
}

// The records of which these are all the fields, in order.
llvm::Value* source_of(const Values& fields) {
  const llvm::CallInst* first = as_placeholder(fields[0], field_name);
  if (first == nullptr || first->getArgOperand(0)->getType() != records_type(fields)) return nullptr;
  for (unsigned i = 0; i < fields.size(); ++i) {
    const llvm::CallInst* field = as_placeholder(fields[i], field_name);
    if (field == nullptr || field->getArgOperand(0) != first->getArgOperand(0) || index_of_field(*field) != i)
      return nullptr;
  }
  return first->getArgOperand(0);
}

bool are_splats(const Values& fields) {
  return llvm::all_of(fields, [](llvm::Value* field) { return llvm::getSplatValue(field) != nullptr; });
}

bool has_lanes(const llvm::Value* value) {
  const auto* type = dyn_cast<llvm::FixedVectorType>(value->getType());
  return type != nullptr && type->getNumElements() == isa::warp_size;
}

unsigned count_inputs(const Instruction& instruction) {
  const auto* call = dyn_cast<llvm::CallInst>(&instruction);
  return call != nullptr ? call->arg_size() : instruction.getNumOperands();
}

bool goes_lane_by_lane(const Instruction& instruction) {
  const auto* intrinsic = dyn_cast<llvm::IntrinsicInst>(&instruction);
  if (llvm::isa<llvm::PHINode>(instruction)) return instruction.getType()->getScalarSizeInBits() > 1;
  return (intrinsic != nullptr ? llvm::isTriviallyVectorizable(intrinsic->getIntrinsicID())
                               : llvm::isa<llvm::BinaryOperator, llvm::UnaryOperator, llvm::CastInst, llvm::CmpInst,
                                           llvm::SelectInst, llvm::FreezeInst>(instruction)) &&
         llvm::all_of(llvm::seq(0U, count_inputs(instruction)),
                      [&](unsigned i) { return has_lanes(instruction.getOperand(i)); });
}

// Whether they are one operation on each field, all in one block.
bool are_alike(const Values& fields) {
  const auto* first = dyn_cast<Instruction>(fields[0]);
  return first != nullptr && goes_lane_by_lane(*first) && llvm::all_of(fields, [&](llvm::Value* field) {
           const auto* other = dyn_cast<Instruction>(field);
           const auto* call = dyn_cast<llvm::CallInst>(field);
           return other != nullptr && other->getParent() == first->getParent() && other->isSameOperationAs(first) &&
                  (call == nullptr || call->getCalledOperand() == cast<llvm::CallInst>(first)->getCalledOperand());
         });
}

Values inputs_at(const Values& fields, unsigned index) {
  const auto* first_phi = dyn_cast<llvm::PHINode>(fields[0]);
  return llvm::map_to_vector<4>(fields, [&](llvm::Value* field) {
    return first_phi != nullptr
               ? cast<llvm::PHINode>(field)->getIncomingValueForBlock(first_phi->getIncomingBlock(index))
               : cast<Instruction>(field)->getOperand(index);
  });
}

// What leads to one stored record, from loaded ones and from values that all lanes share.
class Formula {
 public:
  // Null unless it pays. The function is changed only if it does.
  llvm::Value* rewrite(llvm::CallInst& stored) {
    const Values fields(stored.args());
    if (!explore(fields) || !has_source_ ||
        !llvm::all_of(operations_, [&](const auto& operation) { return is_needed_only_here(operation.first, stored); }))
      return nullptr;
    llvm::Value* records = build(fields, &stored);
    for (const auto& [parts, whole] : operations_) redirect_stores(parts, whole);
    return records;
  }

 private:
  bool explore(const Values& fields) {
    constexpr size_t most_operations = 256;
    if (source_of(fields) != nullptr) return has_source_ = true;
    if (are_splats(fields) || operations_.contains(fields)) return true;
    if (!are_alike(fields) || operations_.size() >= most_operations) return false;
    operations_.emplace(fields, nullptr);
    members_.insert(fields.begin(), fields.end());
    return llvm::all_of(llvm::seq(0U, count_inputs(*cast<Instruction>(fields[0]))), [&](unsigned index) {
      const Values inputs = inputs_at(fields, index);
      return (llvm::isa<llvm::PHINode>(fields[0]) && come_from_definition(inputs)) || explore(inputs);
    });
  }

  // The rare way of a load leaves its results in the warp's registers.
  static bool come_from_definition(const Values& fields) {
    return llvm::all_of(fields, [](llvm::Value* field) { return llvm::isa<llvm::LoadInst>(field); });
  }

  // The rare way of a store wants them there.
  static bool is_store_elsewhere(const llvm::User* user, const llvm::Value* value) {
    const auto* store = dyn_cast<llvm::StoreInst>(user);
    return store != nullptr && store->getParent() != cast<Instruction>(value)->getParent();
  }

  // Or the work would be done twice. A phi does none.
  bool is_needed_only_here(const Values& fields, const llvm::CallInst& stored) const {
    return llvm::isa<llvm::PHINode>(fields[0]) || llvm::all_of(fields, [&](llvm::Value* field) {
             return llvm::all_of(field->users(), [&](llvm::User* user) {
               return user == &stored || members_.contains(user) || is_store_elsewhere(user, field);
             });
           });
  }

  llvm::Value* build(const Values& fields, Instruction* user) {
    if (llvm::Value* records = source_of(fields)) return records;
    const auto operation = operations_.find(fields);
    if (operation == operations_.end()) {
      llvm::IRBuilder<> ir(user);
      return are_splats(fields) ? repeat(ir, fields) : records_of(ir, fields);
    }
    llvm::Value*& whole = operation->second;
    if (whole != nullptr) return whole;
    auto* last = cast<Instruction>(*llvm::max_element(fields, [](llvm::Value* a, llvm::Value* b) {
      return a != b && cast<Instruction>(a)->comesBefore(cast<Instruction>(b));
    }));
    llvm::IRBuilder<> ir(last);
    if (const auto* model = dyn_cast<llvm::PHINode>(fields[0])) {
      llvm::PHINode* phi = ir.CreatePHI(records_type(fields), model->getNumIncomingValues());
      whole = phi;
      for (unsigned i = 0; i < model->getNumIncomingValues(); ++i) {
        llvm::BasicBlock* from = model->getIncomingBlock(i);
        const bool is_repeated = phi->getBasicBlockIndex(from) >= 0;
        phi->addIncoming(
            is_repeated ? phi->getIncomingValueForBlock(from) : build(inputs_at(fields, i), from->getTerminator()),
            from);
      }
      return phi;
    }
    Values inputs;
    for (unsigned i = 0; i < count_inputs(*last); ++i) inputs.push_back(build(inputs_at(fields, i), last));
    if (whole == nullptr) whole = widen(ir, *last, records_type(fields), inputs);  // a loop may have led back here
    return whole;
  }

  static llvm::Value* repeat(llvm::IRBuilder<>& ir, const Values& splats) {
    const auto count = unsigned(splats.size());
    llvm::Value* record = llvm::PoisonValue::get(WarpBuilder::vector_of(splats[0]->getType()->getScalarType(), count));
    for (unsigned i = 0; i < count; ++i) record = ir.CreateInsertElement(record, llvm::getSplatValue(splats[i]), i);
    return ir.CreateShuffleVector(
        record, llvm::map_to_vector(llvm::seq(0U, count * isa::warp_size), [&](unsigned i) { return int(i % count); }));
  }

  static llvm::Value* widen(llvm::IRBuilder<>& ir, const Instruction& model, llvm::Type* type, const Values& inputs) {
    if (const auto* intrinsic = dyn_cast<llvm::IntrinsicInst>(&model))
      return ir.CreateIntrinsic(type, intrinsic->getIntrinsicID(), inputs);
    Instruction* wide = model.clone();
    wide->mutateType(type);
    wide->dropPoisonGeneratingFlags();  // the other fields' may differ
    for (unsigned i = 0; i < inputs.size(); ++i) wide->setOperand(i, inputs[i]);
    return ir.Insert(wide);
  }

  static void redirect_stores(const Values& fields, llvm::Value* records) {
    for (unsigned i = 0; i < fields.size(); ++i) {
      for (llvm::Use& use : llvm::make_early_inc_range(fields[i]->uses())) {
        if (!is_store_elsewhere(use.getUser(), fields[i])) continue;
        llvm::IRBuilder<> ir(cast<Instruction>(use.getUser()));
        use.set(field_of(ir, records, i));
      }
    }
  }

  std::map<Values, llvm::Value*> operations_;  // each with its form for whole records, once that is built
  llvm::SmallPtrSet<llvm::Value*, 32> members_;
  bool has_source_ = false;
};

std::vector<llvm::WeakVH> find_placeholders(llvm::Function& function, llvm::StringRef name) {
  std::vector<llvm::WeakVH> calls;
  for (Instruction& instruction : llvm::instructions(function)) {
    if (as_placeholder(&instruction, name) != nullptr) calls.emplace_back(&instruction);
  }
  return calls;
}

void replace(llvm::CallInst& call, llvm::Value* value) {
  call.replaceAllUsesWith(value);
  llvm::RecursivelyDeleteTriviallyDeadInstructions(&call);
}

}  // namespace

llvm::Value* interleave_later(WarpBuilder& ir, const Values& fields) {
  return fields.size() == 1 ? fields[0] : records_of(ir, fields);
}

Values separate_later(WarpBuilder& ir, llvm::Value* records, llvm::Type* field, unsigned count) {
  llvm::Value* elements = ir.CreateBitCast(records, WarpBuilder::vector_of(field, count * isa::warp_size));
  if (count == 1) return {elements};
  return llvm::map_to_vector<4>(llvm::seq(0U, count), [&](unsigned i) { return field_of(ir, elements, i); });
}

void resolve_records(llvm::Function& function) {
  if (function.isDeclaration()) return;
  llvm::removeUnreachableBlocks(function);  // where a value may be its own input
  const auto for_each_call = [&](llvm::StringRef name, auto visit) {
    for (const llvm::WeakVH& call : find_placeholders(function, name)) {
      if (call != nullptr) visit(*cast<llvm::CallInst>(call));
    }
  };
  for_each_call(records_name, [](llvm::CallInst& call) {
    if (llvm::Value* records = Formula().rewrite(call)) replace(call, records);
  });
  for_each_call(records_name, [](llvm::CallInst& call) {
    WarpBuilder ir(call);
    call.replaceAllUsesWith(interleave(ir, Values(call.args())));
    call.eraseFromParent();
  });
  std::map<std::pair<llvm::BasicBlock*, llvm::Value*>, Values> separated;
  for_each_call(field_name, [&](llvm::CallInst& call) {
    llvm::Value* records = call.getArgOperand(0);
    Values& all = separated[{call.getParent(), records}];
    WarpBuilder ir(call);
    if (all.empty())
      all = separate(ir, records, call.getType()->getScalarType(), WarpBuilder::count_of(records) / isa::warp_size);
    call.replaceAllUsesWith(all[index_of_field(call)]);
    call.eraseFromParent();
  });
}

}  // namespace drywarp::jit
