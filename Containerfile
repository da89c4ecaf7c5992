# netvet for a host whose own packages do not serve. docs/hosts.md shows how to run it.
FROM debian:12
COPY . /opt/netvet
# apt's lists stay, as a base such as debian:7.2 finds its mirror by them.
RUN /opt/netvet/ci/bootstrap && apt-get clean
ENV PATH=/opt/netvet/.venv/bin:$PATH NETVET_CACHE=/cache
VOLUME /cache
WORKDIR /work
ENTRYPOINT ["netvet"]
CMD ["doctor"]
