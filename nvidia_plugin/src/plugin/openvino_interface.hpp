// The base classes of an OpenVINO device. libopenvino exports them, but its wheel has no header
// for them, so they are declared here. A member with no body here has its body in libopenvino.
//
// The order of virtual functions and the size of each class are binary interface.
// cmake/check_interface.cpp compares both with the library at configure time.
#pragma once

#include <filesystem>

#include <openvino/core/any.hpp>
#include <openvino/core/model.hpp>
#include <openvino/core/version.hpp>
#include <openvino/op/op.hpp>
#include <openvino/runtime/common.hpp>
#include <openvino/runtime/profiling_info.hpp>
#include <openvino/runtime/tensor.hpp>

namespace ov {

class ICompiledModel;
class ICore;

/// An object, and the shared library that must stay loaded while it lives.
template <class T> struct SoPtr {
    SoPtr() = default;
    SoPtr(std::shared_ptr<T> object, std::shared_ptr<void> library = {})
        : object(std::move(object)), library(std::move(library)) {}
    SoPtr(const SoPtr&) = default;
    SoPtr& operator=(const SoPtr&) = default;
    // The object's destructor is code in the library, so the object goes first.
    ~SoPtr() { object.reset(); }

    std::shared_ptr<T> object;
    std::shared_ptr<void> library;
};

class OPENVINO_API ITensor : public std::enable_shared_from_this<ITensor> {
public:
    virtual void set_shape(Shape shape) = 0;
    virtual const element::Type& get_element_type() const = 0;
    virtual const Shape& get_shape() const = 0;
    virtual std::size_t get_size() const;
    virtual std::size_t get_byte_size() const;
    virtual const Strides& get_strides() const = 0;
    virtual void* data() = 0;
    virtual const void* data() const = 0;
    virtual void* data_rw() = 0;
    virtual void* data(const element::Type& type) = 0;
    virtual const void* data(const element::Type& type) const = 0;
    virtual void* data_rw(const element::Type& type) = 0;
    virtual void copy_to(const std::shared_ptr<ITensor>& target) const;
    virtual ~ITensor();
};

/// The bodies here are inline in libopenvino too, which does not export them.
class OPENVINO_API IRemoteTensor : public ITensor {
public:
    void* data() final { not_on_host(); }
    const void* data() const final { not_on_host(); }
    void* data_rw() final { not_on_host(); }
    void* data(const element::Type&) final { not_on_host(); }
    const void* data(const element::Type&) const final { not_on_host(); }
    void* data_rw(const element::Type&) final { not_on_host(); }
    void copy_to(const std::shared_ptr<ITensor>& target) const override {
        copy_to(target, 0, 0, {});
    }
    ~IRemoteTensor() override;

    virtual const AnyMap& get_properties() const = 0;
    virtual const std::string& get_device_name() const = 0;
    virtual void copy_from(const std::shared_ptr<const ITensor>& source) {
        copy_from(source, 0, 0, {});
    }
    /// Offsets are in bytes. An empty `region` stands for the whole source.
    virtual void copy_to(const std::shared_ptr<ITensor>& /*target*/, std::size_t /*source_offset*/,
                         std::size_t /*target_offset*/, const Shape& /*region*/) const {
        OPENVINO_NOT_IMPLEMENTED;
    }
    virtual void copy_from(const std::shared_ptr<const ITensor>& /*source*/,
                           std::size_t /*source_offset*/, std::size_t /*target_offset*/,
                           const Shape& /*region*/) {
        OPENVINO_NOT_IMPLEMENTED;
    }

private:
    [[noreturn]] static void not_on_host() {
        OPENVINO_THROW_NOT_IMPLEMENTED("The host cannot read a remote tensor. Use copy_to.");
    }
};

class OPENVINO_API IRemoteContext : public std::enable_shared_from_this<IRemoteContext> {
public:
    virtual ~IRemoteContext() = default;
    virtual const std::string& get_device_name() const = 0;
    virtual const AnyMap& get_property() const = 0;
    virtual SoPtr<IRemoteTensor> create_tensor(const element::Type& type, const Shape& shape,
                                               const AnyMap& properties) = 0;
    virtual SoPtr<ITensor> create_host_tensor(element::Type type, const Shape& shape);
};

OPENVINO_API Tensor make_tensor(const SoPtr<ITensor>& tensor);
OPENVINO_API SoPtr<ITensor> get_tensor_impl(const Tensor& tensor);

namespace threading {

class ExecutorManager;
using Task = std::function<void()>;

class OPENVINO_API ITaskExecutor {
public:
    virtual ~ITaskExecutor() = default;
    virtual void run(Task task) = 0;
    virtual void run_and_wait(const std::vector<Task>& tasks);
};

} // namespace threading

class OPENVINO_API IVariableState : public std::enable_shared_from_this<IVariableState> {
public:
    explicit IVariableState(const std::string& name);
    virtual const std::string& get_name() const;
    virtual void reset();
    virtual void set_state(const SoPtr<ITensor>& state);
    virtual SoPtr<ITensor> get_state() const;

protected:
    virtual ~IVariableState();

private:
    // Only libopenvino constructs, reads and destroys these. It uses 64 bytes; the rest is slack.
    [[maybe_unused]] alignas(void*) std::byte members_[128];
};

/// A synchronous request. libopenvino wraps it to make the asynchronous one.
class OPENVINO_API IInferRequest {
public:
    virtual ~IInferRequest();
    virtual void infer() = 0;
    virtual std::vector<ProfilingInfo> get_profiling_info() const = 0;
    virtual SoPtr<ITensor> get_tensor(const Output<const Node>& port) const = 0;
    virtual void set_tensor(const Output<const Node>& port, const SoPtr<ITensor>& tensor) = 0;
    virtual std::vector<SoPtr<ITensor>> get_tensors(const Output<const Node>& port) const = 0;
    virtual void set_tensors(const Output<const Node>& port,
                             const std::vector<SoPtr<ITensor>>& tensors) = 0;
    virtual std::vector<SoPtr<IVariableState>> query_state() const = 0;
    virtual const std::shared_ptr<const ICompiledModel>& get_compiled_model() const = 0;
    virtual const std::vector<Output<const Node>>& get_inputs() const = 0;
    virtual const std::vector<Output<const Node>>& get_outputs() const = 0;
    virtual void check_tensors() const = 0;
};

/// Runs a synchronous request on executors. It is never derived from here, so the virtual
/// functions that it adds are left out.
class OPENVINO_API IAsyncInferRequest : public IInferRequest {
public:
    IAsyncInferRequest(const std::shared_ptr<IInferRequest>& request,
                       const std::shared_ptr<threading::ITaskExecutor>& task_executor,
                       const std::shared_ptr<threading::ITaskExecutor>& callback_executor);
    ~IAsyncInferRequest() override;
    void infer() override;
    std::vector<ProfilingInfo> get_profiling_info() const override;
    SoPtr<ITensor> get_tensor(const Output<const Node>&) const override;
    void set_tensor(const Output<const Node>&, const SoPtr<ITensor>&) override;
    std::vector<SoPtr<ITensor>> get_tensors(const Output<const Node>&) const override;
    void set_tensors(const Output<const Node>&, const std::vector<SoPtr<ITensor>>&) override;
    std::vector<SoPtr<IVariableState>> query_state() const override;
    const std::shared_ptr<const ICompiledModel>& get_compiled_model() const override;
    const std::vector<Output<const Node>>& get_inputs() const override;
    const std::vector<Output<const Node>>& get_outputs() const override;
    void check_tensors() const override;
    virtual void start_async();
    virtual void wait();
    virtual bool wait_for(const std::chrono::milliseconds& timeout);
    virtual void cancel();
    virtual void set_callback(std::function<void(std::exception_ptr)> callback);

    /// Throws `Cancelled` if the user has cancelled the current inference.
    void check_cancelled_state() const;

protected:
    virtual void infer_thread_unsafe();
    virtual void start_async_thread_unsafe();
    void stop_and_wait();

private:
    // Only libopenvino touches these. It uses 232 bytes; the rest is slack.
    [[maybe_unused]] alignas(void*) std::byte members_[512];
};

class OPENVINO_API IPlugin : public std::enable_shared_from_this<IPlugin> {
public:
    virtual std::shared_ptr<ICompiledModel> compile_model(const std::shared_ptr<const Model>& model,
                                                          const AnyMap& properties) const = 0;
    virtual std::shared_ptr<ICompiledModel> compile_model(const std::filesystem::path& path,
                                                          const AnyMap& properties) const;
    virtual std::shared_ptr<ICompiledModel>
    compile_model(const std::shared_ptr<const Model>& model, const AnyMap& properties,
                  const SoPtr<IRemoteContext>& context) const = 0;
    virtual void set_property(const AnyMap& properties) = 0;
    virtual Any get_property(const std::string& name, const AnyMap& arguments) const = 0;
    virtual SoPtr<IRemoteContext> create_context(const AnyMap& properties) const = 0;
    virtual SoPtr<IRemoteContext> get_default_context(const AnyMap& properties) const = 0;
    virtual std::shared_ptr<ICompiledModel> import_model(std::istream& stream,
                                                         const AnyMap& properties) const = 0;
    virtual std::shared_ptr<ICompiledModel> import_model(std::istream& stream,
                                                         const SoPtr<IRemoteContext>& context,
                                                         const AnyMap& properties) const = 0;
    virtual std::shared_ptr<ICompiledModel> import_model(const Tensor& bytes,
                                                         const AnyMap& properties) const = 0;
    virtual std::shared_ptr<ICompiledModel> import_model(const Tensor& bytes,
                                                         const SoPtr<IRemoteContext>& context,
                                                         const AnyMap& properties) const = 0;
    virtual SupportedOpsMap query_model(const std::shared_ptr<const Model>& model,
                                        const AnyMap& properties) const = 0;
    virtual ~IPlugin() = default;
    virtual bool is_property_supported(const std::string& name, const AnyMap& arguments) const;

    /// Keeps the pointers in `version`, so its strings must be static.
    void set_version(const Version& version);
    const Version& get_version() const;
    void set_device_name(const std::string& name);
    const std::string& get_device_name() const;

protected:
    IPlugin();

private:
    // libopenvino constructs these, and the inline destructor above destroys them.
    std::string device_name_;
    std::weak_ptr<ICore> core_;
    std::shared_ptr<threading::ExecutorManager> executors_;
    [[maybe_unused]] Version version_;
};

class OPENVINO_API ICompiledModel : public std::enable_shared_from_this<ICompiledModel> {
public:
    /// An asynchronous call crashes on a null `task_executor`.
    ICompiledModel(const std::shared_ptr<const Model>& model,
                   const std::shared_ptr<const IPlugin>& plugin,
                   const SoPtr<IRemoteContext>& context,
                   const std::shared_ptr<threading::ITaskExecutor>& task_executor,
                   const std::shared_ptr<threading::ITaskExecutor>& callback_executor);
    ICompiledModel(const ICompiledModel&) = delete;
    ICompiledModel& operator=(const ICompiledModel&) = delete;

    virtual const std::vector<Output<const Node>>& outputs() const;
    virtual const std::vector<Output<const Node>>& inputs() const;
    virtual std::shared_ptr<IAsyncInferRequest> create_infer_request() const;
    virtual void export_model(std::ostream& stream) const = 0;
    virtual std::shared_ptr<const Model> get_runtime_model() const = 0;
    virtual void set_property(const AnyMap& properties) = 0;
    virtual Any get_property(const std::string& name) const = 0;
    virtual void release_memory();
    virtual ~ICompiledModel();

protected:
    virtual std::shared_ptr<IInferRequest> create_sync_infer_request() const = 0;

    std::shared_ptr<threading::ITaskExecutor> get_task_executor() const;
    std::shared_ptr<threading::ITaskExecutor> get_callback_executor() const;

private:
    // Only libopenvino constructs, reads and destroys these. It uses 144 bytes; the rest is slack.
    [[maybe_unused]] alignas(void*) std::byte members_[256];
};

namespace exec_model_info {

/// One step of the model that `get_runtime_model` returns.
class OPENVINO_API ExecutionNode : public op::Op {
public:
    ExecutionNode();
    explicit ExecutionNode(const OutputVector& arguments, std::size_t output_count = 1);

    bool visit_attributes(AttributeVisitor& visitor) override;
    std::shared_ptr<Node> clone_with_new_inputs(const OutputVector& arguments) const override;
};

} // namespace exec_model_info
} // namespace ov
