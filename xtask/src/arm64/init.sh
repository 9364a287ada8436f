#!/bin/sh
# The first process of the emulated machine. See machine.rs.
export PATH=/usr/bin:/bin:/usr/sbin:/sbin HOME=/home/user LANG=C.UTF-8
mkdir -p /dev /proc /sys
busybox mount -t proc proc /proc
busybox mount -t sysfs sysfs /sys
busybox mount -t devtmpfs devtmpfs /dev
mkdir -p /dev/pts /dev/shm
busybox mount -t devpts devpts /dev/pts
busybox ip link set lo up
ln -s /proc/self/fd /dev/fd
ldconfig

# What the last run was given goes, and what it has cached stays.
[ ! -f /files ] || xargs -d '\n' rm -rf < /files
rm -rf $HOME /script
mkdir -p $HOME/.dub
echo '{"skipRegistry": "all"}' > $HOME/.dub/settings.json
tar -xf /payload.tar -C / --no-same-owner
rm /payload.tar
chmod 755 / /root
xargs -d '\n' dirname < /files | sort -u | while read -r folder; do chown user "$folder" "$folder/.."; done
chown -R user $HOME

# Through a pipe, so that no command draws a progress bar.
cd $HOME
{ setpriv --reuid user --regid user --clear-groups sh /script; echo "machine: exit $?"; } < /dev/null 2>&1 | cat
busybox mount -o remount,ro / || sync
busybox poweroff -f
