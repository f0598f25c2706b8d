name: Release

# A tag such as v0.2.0 runs all of CI, then publishes that version's image and chart to the repository owner's packages.
on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

env:
  REGISTRY: ghcr.io

jobs:
  ci:
    uses: ./.github/workflows/ci.yaml

  publish:
    needs: ci
    permissions:
      contents: read
      packages: write
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - name: Check that the tag is the version of the package and of the chart
        run: |
          version=${GITHUB_REF_NAME#v}
          grep --quiet --line-regexp --fixed-strings "version = \"$version\"" pyproject.toml
          test "$(yq .version manifests/chart/Chart.yaml) $(yq .appVersion manifests/chart/Chart.yaml)" = "$version $version"
          echo "VERSION=$version" >> "$GITHUB_ENV"
          echo "PACKAGES=$REGISTRY/${GITHUB_REPOSITORY_OWNER,,}" >> "$GITHUB_ENV"
      - uses: docker/setup-qemu-action@v4
      - uses: docker/setup-buildx-action@v4
      - uses: docker/login-action@v4
        with:
          registry: ${{ env.REGISTRY }}
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - uses: docker/build-push-action@v7
        with:
          context: .
          platforms: linux/amd64,linux/arm64
          push: true
          tags: ${{ env.PACKAGES }}/gangway:${{ env.VERSION }}
      - name: Publish the chart, with that image as its default
        env:
          TOKEN: ${{ github.token }}
        run: |
          yq --inplace '.extender.image.repository = strenv(PACKAGES) + "/gangway"' manifests/chart/values.yaml
          helm package manifests/chart
          helm registry login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          helm push "gangway-$VERSION.tgz" "oci://$PACKAGES/charts"
