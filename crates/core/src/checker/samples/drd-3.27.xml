<?xml version="1.0"?>
<valgrindoutput>
<protocolversion>6</protocolversion>
<protocoltool>drd</protocoltool>
<preamble>
  <line>drd, a thread error detector</line>
  <line>Copyright (C) 2006-2026, and GNU GPL'd, by Bart Van Assche et al.</line>
  <line>Using Valgrind-3.27.1 and LibVEX; rerun with -h for copyright info</line>
  <line>Command: ./plain HU</line>
</preamble>
<pid>15146</pid>
<ppid>15068</ppid>
<tool>drd</tool>
<args>
  <vargv>
    <exe>/opt/bin/valgrind</exe>
    <arg>-q</arg>
    <arg>--tool=drd</arg>
    <arg>--xml=yes</arg>
    <arg>--xml-file=o.xml</arg>
    <arg>--demangle=no</arg>
    <arg>--num-callers=2</arg>
  </vargv>
  <argv>
    <exe>./plain</exe>
    <arg>HU</arg>
  </argv>
</args>
<status>
  <state>RUNNING</state>
  <time>00:00:00:00.015 </time>
</status>
<error>
  <unique>0x2</unique>
  <tid>2</tid>
  <kind>ConflictingAccess</kind>
  <what>Conflicting store by thread 2 at 0x04a7a030 size 4</what>
  <stack>
    <frame><ip>0x400123A</ip><obj>/app/plain</obj><fn>poke</fn><dir>/app</dir><file>bugs.d</file><line>5</line></frame>
    <frame><ip>0x48580F7</ip><obj>/opt/libexec/valgrind/vgpreload_drd-amd64-linux.so</obj><fn>vgDrd_thread_wrapper</fn><dir>/src/drd</dir><file>drd_pthread_intercepts.c</file><line>519</line></frame>
  </stack>
  <auxwhat>Address 0x4a7a030 is at offset 0 from 0x4a7a030.</auxwhat>
  <allocation_context>
  <stack>
    <frame><ip>0x484E844</ip><obj>/opt/libexec/valgrind/vgpreload_drd-amd64-linux.so</obj><fn>malloc</fn><dir>/src/coregrind/m_replacemalloc</dir><file>vg_replace_malloc.c</file><line>447</line></frame>
    <frame><ip>0x40013B8</ip><obj>/app/plain</obj><fn>main</fn><dir>/app</dir><file>bugs.d</file><line>14</line></frame>
  </stack>
  </allocation_context>
  <other_segment_start>
  <stack>
    <frame><ip>0x4858BE8</ip><obj>/opt/libexec/valgrind/vgpreload_drd-amd64-linux.so</obj><fn>pthread_create_intercept</fn><dir>/src/drd</dir><file>drd_pthread_intercepts.c</file><line>654</line></frame>
    <frame><ip>0x4858BE8</ip><obj>/opt/libexec/valgrind/vgpreload_drd-amd64-linux.so</obj><fn>pthread_create@*</fn><dir>/src/drd</dir><file>drd_pthread_intercepts.c</file><line>660</line></frame>
    <frame><ip>0x40015E3</ip><obj>/app/plain</obj><fn>main</fn><dir>/app</dir><file>bugs.d</file><line>29</line></frame>
  </stack>
  </other_segment_start>
  <other_segment_end>
  <stack>
    <frame><ip>0x491AF16</ip><obj>/usr/lib/x86_64-linux-gnu/libc.so.6</obj><fn>__futex_abstimed_wait_common64</fn><dir>./nptl/./nptl</dir><file>futex-internal.c</file><line>57</line></frame>
    <frame><ip>0x491AF16</ip><obj>/usr/lib/x86_64-linux-gnu/libc.so.6</obj><fn>__futex_abstimed_wait_common</fn><dir>./nptl/./nptl</dir><file>futex-internal.c</file><line>87</line></frame>
    <frame><ip>0x491FCE2</ip><obj>/usr/lib/x86_64-linux-gnu/libc.so.6</obj><fn>__pthread_clockjoin_ex</fn><dir>./nptl/./nptl</dir><file>pthread_join_common.c</file><line>102</line></frame>
  </stack>
  </other_segment_end>
</error>
<error>
  <unique>0x3</unique>
  <tid>1</tid>
  <kind>MutexErr</kind>
  <what>Mutex not locked: mutex 0x4004080, recursion count 0, owner 0.</what>
  <stack>
    <frame><ip>0x486297B</ip><obj>/opt/libexec/valgrind/vgpreload_drd-amd64-linux.so</obj><fn>pthread_mutex_unlock_intercept</fn><dir>/src/drd</dir><file>drd_pthread_intercepts.c</file><line>1119</line></frame>
    <frame><ip>0x486297B</ip><obj>/opt/libexec/valgrind/vgpreload_drd-amd64-linux.so</obj><fn>pthread_mutex_unlock@*</fn><dir>/src/drd</dir><file>drd_pthread_intercepts.c</file><line>1132</line></frame>
    <frame><ip>0x40016A1</ip><obj>/app/plain</obj><fn>main</fn><dir>/app</dir><file>bugs.d</file><line>32</line></frame>
  </stack>
  <first_observed_at>
    <what>mutex</what>
    <address>0x4004080</address>
  <stack>
    <frame><ip>0x485CDE2</ip><obj>/opt/libexec/valgrind/vgpreload_drd-amd64-linux.so</obj><fn>pthread_mutex_init_intercept</fn><dir>/src/drd</dir><file>drd_pthread_intercepts.c</file><line>940</line></frame>
    <frame><ip>0x485CDE2</ip><obj>/opt/libexec/valgrind/vgpreload_drd-amd64-linux.so</obj><fn>pthread_mutex_init@*</fn><dir>/src/drd</dir><file>drd_pthread_intercepts.c</file><line>949</line></frame>
    <frame><ip>0x4001695</ip><obj>/app/plain</obj><fn>main</fn><dir>/app</dir><file>bugs.d</file><line>32</line></frame>
  </stack>
  </first_observed_at>
</error>
<status>
  <state>FINISHED</state>
  <time>00:00:00:00.474 </time>
</status>
<errorcounts>
  <pair>
    <count>1</count>
    <unique>0x3</unique>
  </pair>
  <pair>
    <count>1</count>
    <unique>0x2</unique>
  </pair>
</errorcounts>
</valgrindoutput>
