/// The checker that this runtime was compiled for. Each of its hooks is optional.
module dubsan.core.checker;

version (DubSanWithoutHooks) private struct facade {}
else version (DubSan_address) import facade = dubsan.address;
else version (DubSan_leak) import facade = dubsan.leak;
else version (DubSan_thread) import facade = dubsan.thread;
else version (DubSan_memcheck) import facade = dubsan.memcheck;
else version (DubSan_helgrind) import facade = dubsan.helgrind;
else version (DubSan_drd) import facade = dubsan.drd;
else static assert(false, "the runtime has no module for this checker");

/// Calls the checker's hook, if it has one.
void callChecker(string hook, Args...)(Args args)
{
    static if (__traits(hasMember, facade, hook)) cast(void) __traits(getMember, facade, hook)(args);
}

/// How many reports the tool has made, so that one which never reached its file cannot become a pass.
size_t reportCount()()
{
    static if (__traits(hasMember, facade, "reportCount")) return facade.reportCount();
    else return 0;
}
