# Include this from .gitlab-ci.yml, and add a pipeline schedule.
nightly:
  stage: test
  image: debian:12
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  resource_group: netvet-nightly
  timeout: 6h
  variables:
    NETVET_CACHE: $CI_PROJECT_DIR/.netvet-cache
  # A night that fails must be kept too, or its failure would be new again tomorrow.
  cache:
    - key: netvet-history
      paths: [netvet-history]
      when: always
    - key: netvet-cache
      paths: [.netvet-cache/git, .netvet-cache/ccache, .netvet-cache/kernels, .netvet-cache/bisects]
      when: always
  script:
    - ci/bootstrap
    - .venv/bin/netvet nightly --config ci/nightly/settings.yaml --out night --url "$CI_PAGES_URL"
  after_script:
    - .venv/bin/netvet history --site public
  artifacts:
    when: always
    expire_in: 2 weeks
    paths: [night, public]
    reports:
      junit: night/junit.xml

pages:
  stage: deploy
  image: debian:12
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
      when: always
  dependencies: [nightly]
  script:
    - test -f public/index.html
  artifacts:
    paths: [public]
