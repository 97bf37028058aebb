//! Markdown tables that also line up in a terminal.

/// Rows shorter than the header end in empty cells.
pub fn table(header: &[&str], rows: &[Vec<String>]) -> String {
    let width = |column: usize| {
        let cells = rows.iter().filter_map(|row| row.get(column)).map(String::as_str);
        cells.chain([header[column]]).map(|cell| cell.chars().count()).max().unwrap_or(0)
    };
    let widths: Vec<usize> = (0..header.len()).map(width).collect();
    let rule: Vec<String> = widths.iter().map(|&width| "-".repeat(width)).collect();
    let mut text = line(header, &widths) + &line(&rule, &widths);
    text.extend(rows.iter().map(|row| line(row, &widths)));
    text
}

fn line(cells: &[impl AsRef<str>], widths: &[usize]) -> String {
    let cells = cells.iter().map(AsRef::as_ref).chain(std::iter::repeat(""));
    let padded: Vec<String> = cells.zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
    format!("| {} |\n", padded.join(" | "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_line_up_and_short_rows_are_filled() {
        let rows = [vec!["plain".into()], vec!["perf".into(), "1.02×".into()]];
        let expected = "| Tool  | Time  |\n| ----- | ----- |\n| plain |       |\n| perf  | 1.02× |\n";
        assert_eq!(table(&["Tool", "Time"], &rows), expected);
    }
}
