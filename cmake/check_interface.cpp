// Compares openvino_interface.hpp with the libopenvino that the argument names, and prints
// each difference. Pure slots have no name in the library, so only their positions are compared.
#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <typeinfo>

#include <cxxabi.h>
#include <dlfcn.h>
#include <link.h>

#include <openvino/op/parameter.hpp>

#include "openvino_interface.hpp"

// A derived class that overrides nothing makes the compiler lay out the declared slots here.
template <class Base> struct Declared : Base {};
template struct Declared<ov::IPlugin>;
template struct Declared<ov::ICompiledModel>;
template struct Declared<ov::IInferRequest>;
template struct Declared<ov::ITensor>;
template struct Declared<ov::IRemoteTensor>;
template struct Declared<ov::IRemoteContext>;
template struct Declared<ov::IVariableState>;
template struct Declared<ov::IAsyncInferRequest>;
template struct Declared<ov::threading::ITaskExecutor>;
template struct Declared<ov::exec_model_info::ExecutionNode>;

namespace {

void* library = nullptr;
int differences = 0;

std::string demangle(const char* symbol) {
    const std::unique_ptr<char, void (*)(void*)> name(
        abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr), std::free);
    return name ? name.get() : symbol;
}

std::ostream& report(const std::type_info& type) {
    ++differences;
    return std::cout << demangle(type.name()) << ": ";
}

std::string describe_slot(void* function) {
    Dl_info found{};
    // Compilers disagree on destructor slots, and an inline function has a copy on each side.
    if (!dladdr(function, &found) || found.dli_saddr != function || !found.dli_sname ||
        dlsym(library, found.dli_sname) != function ||
        demangle(found.dli_sname).find("::~") != std::string::npos)
        return "a destructor or an inline function";
    const std::string name = demangle(found.dli_sname);
    return name == "__cxa_pure_virtual" ? "a pure virtual function" : name;
}

std::vector<std::string> slots_of(const std::type_info& type, void* owner) {
    void* const table = dlsym(owner, (std::string("_ZTV") + type.name()).c_str());
    Dl_info found{};
    void* symbol = nullptr;
    std::vector<std::string> slots;
    if (!dladdr1(table, &found, &symbol, RTLD_DL_SYMENT))
        return slots;
    const size_t words = static_cast<const ElfW(Sym)*>(symbol)->st_size / sizeof(void*);
    // An offset and the type's information come before the slots.
    for (size_t word = 2; word < words; ++word)
        slots.push_back(describe_slot(static_cast<void**>(table)[word]));
    return slots;
}

template <class Base> void compare_slots() {
    const auto ours = slots_of(typeid(Declared<Base>), RTLD_DEFAULT);
    const auto theirs = slots_of(typeid(Base), library);
    if (ours.size() != theirs.size())
        report(typeid(Base)) << ours.size() << " virtual slots are declared, but the library has "
                             << theirs.size() << "\n";
    const auto [our, their] = std::mismatch(ours.begin(), ours.end(), theirs.begin(), theirs.end());
    if (our != ours.end() && their != theirs.end())
        report(typeid(Base)) << "slot " << our - ours.begin() << " is declared as " << *our
                             << ", but the library has " << *their << "\n";
}

// Runs the library's constructor on painted memory, to see how far it writes.
template <class Base, class... Arguments>
std::shared_ptr<const Base> compare_size(void (*construct)(void*, const Arguments&...),
                                         const Arguments&... arguments) {
    constexpr unsigned char paint = 0xA5;
    const auto memory = std::make_shared<std::vector<unsigned char>>(sizeof(Base) + 4096, paint);
    construct(memory->data(), arguments...);
    while (memory->back() == paint)
        memory->pop_back();
    if (memory->size() > sizeof(Base))
        report(typeid(Base)) << sizeof(Base) << " bytes are declared, but the library writes "
                             << memory->size() << "\n";
    return {memory, reinterpret_cast<const Base*>(memory->data())};
}

} // namespace

// The language cannot construct an abstract class, so these constructors are named by symbol.
using Executor = std::shared_ptr<ov::threading::ITaskExecutor>;
void construct_plugin(void*) asm("_ZN2ov7IPluginC2Ev");
void construct_node(void*) asm("_ZN2ov15exec_model_info13ExecutionNodeC2Ev");
void construct_compiled_model(
    void*, const std::shared_ptr<const ov::Model>&, const std::shared_ptr<const ov::IPlugin>&,
    const Executor&,
    const Executor&) asm("_ZN2ov14ICompiledModelC2ERKSt10shared_ptrIKNS_5ModelEERKS1_IKNS_7IPlug"
                         "inEERKS1_INS_9threading13ITaskExecutorEESG_");

int main(int, char** arguments) {
    library = dlopen(arguments[1], RTLD_LAZY);
    compare_slots<ov::IPlugin>();
    compare_slots<ov::ICompiledModel>();
    compare_slots<ov::IInferRequest>();
    compare_slots<ov::ITensor>();
    compare_slots<ov::IRemoteTensor>();
    compare_slots<ov::IRemoteContext>();
    compare_slots<ov::IVariableState>();
    compare_slots<ov::IAsyncInferRequest>();
    compare_slots<ov::threading::ITaskExecutor>();
    compare_slots<ov::exec_model_info::ExecutionNode>();

    const auto input = std::make_shared<ov::op::v0::Parameter>(ov::element::f32, ov::Shape{1});
    const auto model =
        std::make_shared<const ov::Model>(input->outputs(), ov::ParameterVector{input});
    const auto plugin = compare_size<ov::IPlugin>(construct_plugin);
    compare_size<ov::ICompiledModel>(construct_compiled_model, model, plugin, Executor(),
                                     Executor());
    compare_size<ov::exec_model_info::ExecutionNode>(construct_node);
    compare_size<ov::IAsyncInferRequest>(
        +[](void* memory) { new (memory) ov::IAsyncInferRequest({}, {}, {}); });
    return differences == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
