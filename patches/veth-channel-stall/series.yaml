title: Wake a stopped veth queue when channels change or NAPI goes away
base: debian:7.2.12
