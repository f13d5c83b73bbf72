# Yours to edit: clingate writes this file only if it is absent.
project:
  render: [benchmark.qmd]
  # Word needs the plots as PNG. Typst comes with Quarto.
  pre-render: quarto typst compile --ppi 192 plots/pages.typ plots/plot-{p}.png

toc: true
toc-depth: 2
format:
  html:
    minimal: true
    embed-resources: true
    html-math-method: plain
    default-image-extension: svg
    css: benchmark.css
  docx:
    default-image-extension: png
    # Word fills in a table of contents only after asking the reader.
    toc: false
