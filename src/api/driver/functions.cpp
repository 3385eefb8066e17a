// The table of the driver API's functions.
#include "call.h"

namespace drywarp::api {
namespace {

template <class DriverFunction, auto runtime_function>
constexpr DriverFunction* same_as = nullptr;

template <class... Parameters, auto runtime_function>
constexpr auto* same_as<CUresult(Parameters...), runtime_function> =
    +[](Parameters... arguments) { return driver::answer_by(runtime_function, arguments...); };

constexpr DriverFunctions functions{
#define OWN(name) name,
#define SAME(name, runtime_function) same_as<decltype(name), runtime_function>,
#define ALIAS(name, driver_function) driver_function,
#include "functions.def"
#undef OWN
#undef SAME
#undef ALIAS
    PerThreadDefault::set};

}  // namespace

const DriverFunctions& driver_functions() { return functions; }

}  // namespace drywarp::api
