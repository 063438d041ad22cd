name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  TAG: ${{ github.ref_name }}

jobs:
  chart:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check that the tag is the version of the crate and of the chart
        run: |
          grep --line-regexp --fixed-strings "version = \"${TAG#v}\"" Cargo.toml
          grep --line-regexp --fixed-strings "version: ${TAG#v}" deploy/helm/dnsguard/Chart.yaml
          grep --line-regexp --fixed-strings "appVersion: ${TAG#v}" deploy/helm/dnsguard/Chart.yaml
      - name: Package the chart, pointed at this repository's image
        run: |
          sed --in-place -e '/# No image is published/d' -e "s|localhost/dnsguard|ghcr.io/${GITHUB_REPOSITORY,,}|" \
            deploy/helm/dnsguard/values.yaml
          helm lint --strict deploy/helm/dnsguard
          helm package deploy/helm/dnsguard --destination dist
      - uses: actions/upload-artifact@v4
        with:
          name: chart
          path: dist

  build:
    needs: chart
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Build and push the image, and take the binary out of it
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}:${TAG#v}-$ARCH"
          docker build --tag "$image" .
          docker run --rm "$image" --version
          docker cp "$(docker create "$image"):/dnsguard" .
          scripts/make-archive dnsguard "${TAG#v}" "$ARCH" dist
          docker push "$image"
      - uses: actions/upload-artifact@v4
        with:
          name: binary-${{ matrix.arch }}
          path: dist

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Join the two images under the version
        run: |
          image="ghcr.io/${GITHUB_REPOSITORY,,}:${TAG#v}"
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          cd dist
          ../scripts/krew-manifest "${TAG#v}" "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" . >dnsguard.yaml
          sha256sum dnsguard-* >SHA256SUMS
          gh release create "$TAG" --repo "$GITHUB_REPOSITORY" --draft --generate-notes dnsguard-* dnsguard.yaml SHA256SUMS
