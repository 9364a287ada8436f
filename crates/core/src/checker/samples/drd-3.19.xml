<?xml version="1.0"?>
<valgrindoutput>
<protocolversion>4</protocolversion>
<protocoltool>drd</protocoltool>
<preamble>
  <line>drd, a thread error detector</line>
  <line>Copyright (C) 2006-2020, and GNU GPL'd, by Bart Van Assche.</line>
  <line>Using Valgrind-3.19.0 and LibVEX; rerun with -h for copyright info</line>
  <line>Command: ./plain HU</line>
</preamble>
<pid>15141</pid>
<ppid>15068</ppid>
<tool>drd</tool>
<args>
  <vargv>
    <exe>/usr/bin/valgrind.bin</exe>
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
  <time>00:00:00:00.027 </time>
</status>
<error>
  <unique>0xc</unique>
  <tid>2</tid>
  <kind>ConflictingAccess</kind>
  <what>Conflicting store by thread 2 at 0x04a6a030 size 4</what>
  <stack>
    <frame><ip>0x10923A</ip><obj>/app/plain</obj><fn>poke</fn><dir>/app</dir><file>bugs.d</file><line>5</line></frame>
    <frame><ip>0x484DD34</ip><obj>/usr/libexec/valgrind/vgpreload_drd-amd64-linux.so</obj></frame>
  </stack>
  <auxwhat>Address 0x4a6a030 is at offset 0 from 0x4a6a030.</auxwhat>
  <allocation_context>
  <stack>
    <frame><ip>0x48479D4</ip><obj>/usr/libexec/valgrind/vgpreload_drd-amd64-linux.so</obj><fn>malloc</fn></frame>
    <frame><ip>0x1093B8</ip><obj>/app/plain</obj><fn>main</fn><dir>/app</dir><file>bugs.d</file><line>14</line></frame>
  </stack>
  </allocation_context>
  <other_segment_start>
  <stack>
    <frame><ip>0x484E78C</ip><obj>/usr/libexec/valgrind/vgpreload_drd-amd64-linux.so</obj><fn>pthread_create@*</fn></frame>
    <frame><ip>0x1095E3</ip><obj>/app/plain</obj><fn>main</fn><dir>/app</dir><file>bugs.d</file><line>29</line></frame>
  </stack>
  </other_segment_start>
  <other_segment_end>
  <stack>
    <frame><ip>0x490AF16</ip><obj>/usr/lib/x86_64-linux-gnu/libc.so.6</obj><fn>__futex_abstimed_wait_common64</fn><dir>./nptl/./nptl</dir><file>futex-internal.c</file><line>57</line></frame>
    <frame><ip>0x490AF16</ip><obj>/usr/lib/x86_64-linux-gnu/libc.so.6</obj><fn>__futex_abstimed_wait_common</fn><dir>./nptl/./nptl</dir><file>futex-internal.c</file><line>87</line></frame>
    <frame><ip>0x490FCE2</ip><obj>/usr/lib/x86_64-linux-gnu/libc.so.6</obj><fn>__pthread_clockjoin_ex</fn><dir>./nptl/./nptl</dir><file>pthread_join_common.c</file><line>102</line></frame>
  </stack>
  </other_segment_end>
</error>
<error>
  <unique>0xd</unique>
  <tid>1</tid>
  <kind>MutexErr</kind>
  <what>Mutex not locked: mutex 0x10c080, recursion count 0, owner 0.</what>
  <stack>
    <frame><ip>0x48582D4</ip><obj>/usr/libexec/valgrind/vgpreload_drd-amd64-linux.so</obj><fn>pthread_mutex_unlock@*</fn></frame>
    <frame><ip>0x1096A1</ip><obj>/app/plain</obj><fn>main</fn><dir>/app</dir><file>bugs.d</file><line>32</line></frame>
  </stack>
  <first_observed_at>
    <what>mutex</what>
    <address>0x10c080</address>
  <stack>
    <frame><ip>0x4852932</ip><obj>/usr/libexec/valgrind/vgpreload_drd-amd64-linux.so</obj><fn>pthread_mutex_init@*</fn></frame>
    <frame><ip>0x109695</ip><obj>/app/plain</obj><fn>main</fn><dir>/app</dir><file>bugs.d</file><line>32</line></frame>
  </stack>
  </first_observed_at>
</error>
<status>
  <state>FINISHED</state>
  <time>00:00:00:00.489 </time>
</status>
<errorcounts>
  <pair>
    <count>1</count>
    <unique>0xd</unique>
  </pair>
  <pair>
    <count>1</count>
    <unique>0xc</unique>
  </pair>
</errorcounts>
</valgrindoutput>
