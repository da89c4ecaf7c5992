# Copy to .github/workflows/nightly.yml, and set the source of GitHub Pages to "GitHub Actions".
name: nightly
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
concurrency: nightly
permissions:
  contents: read

jobs:
  night:
    runs-on: ubuntu-24.04
    timeout-minutes: 350
    permissions:
      contents: read
      pages: read
    outputs:
      site: ${{ steps.site.outcome }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: ci/bootstrap
      - name: Allow KVM
        run: if [ -e /dev/kvm ]; then sudo chmod a+rw /dev/kvm; fi

      # A cache entry is never replaced, so each run saves its own and takes the newest.
      - uses: actions/cache/restore@v4
        with:
          path: netvet-history
          key: netvet-history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: netvet-history-
      - uses: actions/cache/restore@v4
        with:
          path: ~/.cache/netvet
          key: netvet-cache-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: netvet-cache-

      # Without Pages the night is still tested, and its exports have no whole links.
      - name: Find the site's address
        id: pages
        uses: actions/configure-pages@v5
        continue-on-error: true
      - name: Test tonight's tree
        timeout-minutes: 320
        run: .venv/bin/netvet nightly --config ci/nightly/settings.yaml --out night ${SITE:+--url "$SITE"}
        env:
          SITE: ${{ steps.pages.outputs.base_url }}
          NETVET_PATCHWORK_TOKEN: ${{ secrets.NETVET_PATCHWORK_TOKEN }}
          NETVET_WEBHOOK_URL: ${{ secrets.NETVET_WEBHOOK_URL }}
          NETVET_WEBHOOK_TOKEN: ${{ secrets.NETVET_WEBHOOK_TOKEN }}

      # A night that fails must be kept too, or its failure would be new again tomorrow.
      - name: Drop the source and objects, which the mirror and ccache can make again
        if: always()
        run: rm -rf ~/.cache/netvet/workshops
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: ~/.cache/netvet
          key: netvet-cache-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: netvet-history
          key: netvet-history-${{ github.run_id }}-${{ github.run_attempt }}

      - name: Show the report
        if: always() && hashFiles('night/report.md') != ''
        run: cat night/report.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: night
          path: night
      - name: Write the site
        id: site
        if: always()
        run: .venv/bin/netvet history --site site
      - uses: actions/upload-pages-artifact@v3
        if: always() && steps.site.outcome == 'success'
        with:
          path: site

  publish:
    needs: night
    if: always() && needs.night.outputs.site == 'success'
    runs-on: ubuntu-24.04
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@v4
